// Writes a call's outputs where the worker can judge them, as outputs.py and nesting.py do.
#ifndef TANDEM_RUNNER_NATIVE_OUTPUTS_H_
#define TANDEM_RUNNER_NATIVE_OUTPUTS_H_

#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <vector>

#include "runner/native/json.h"

namespace tandem::native {

// A value, which may be nested, and its name.
struct Output {
  std::string name;
  c10::IValue value;
  // As in the Output message.
  std::string group;
};

std::vector<Output> LeavesOf(const std::vector<Output>& outputs);

// In a dtype that the worker knows. Empty for a leaf that is not a number.
std::optional<at::Tensor> AsTensor(const c10::IValue& leaf);

// Returns an Output message for each leaf. `request` is a PrepareRequest or a CheckRequest.
Json WriteOutputs(const Json& request, const std::vector<Output>& outputs);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_OUTPUTS_H_
