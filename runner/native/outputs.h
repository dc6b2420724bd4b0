// Writes a call's outputs to a file for the worker to check, as outputs.py and nesting.py do.
#ifndef TANDEM_RUNNER_NATIVE_OUTPUTS_H_
#define TANDEM_RUNNER_NATIVE_OUTPUTS_H_

#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <vector>

#include "runner/native/json.h"

namespace tandem::native {

// A named output. The value may be nested.
struct Output {
  std::string name;
  c10::IValue value;
  // The `group` field of the Output message, such as "gradient".
  std::string group;
};

std::vector<Output> LeavesOf(const std::vector<Output>& outputs);

// Converts a leaf to a tensor that the worker can read. Returns nullopt if it is not numeric.
std::optional<at::Tensor> AsTensor(const c10::IValue& leaf);

// Returns an Output message for each leaf. `request` is a PrepareRequest or a CheckRequest.
Json WriteOutputs(const Json& request, const std::vector<Output>& outputs);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_OUTPUTS_H_
