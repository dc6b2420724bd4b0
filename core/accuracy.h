// The accuracy rule, which docs/method.md states. Tensors are read a piece at a time, so memory
// does not grow with the model.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/result.pb.h"
#include "tandem/v1/runner.pb.h"

namespace tandem {

// What one call of a model returned.
struct Outputs {
  std::vector<v1::Output> leaves;
  // For a reference: the dtype in which it ran.
  std::string dtype = "float64";
  // Fills `buffer` from the outputs file.
  std::function<absl::Status(uint64_t offset, std::span<char> buffer)> read;
};

// Without a `reference`, a candidate passes only by being close to the baseline. With one (the same
// model in float64), it also passes by being about as near to that as the baseline is.
absl::StatusOr<v1::Accuracy> JudgeOutputs(const Outputs& candidate, const Outputs& baseline,
                                          const Outputs* reference, double tolerance);

// Whether a verdict that was reached without a reference could be another with one.
bool ReferenceCouldHelp(const v1::Accuracy& accuracy);

}  // namespace tandem
