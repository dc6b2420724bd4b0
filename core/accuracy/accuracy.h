// From all of a call's outputs to a verdict. docs/accuracy.md states the rule.

#pragma once

#include "absl/status/statusor.h"
#include "core/accuracy/tensor_comparison.h"
#include "core/accuracy/tensor_rule.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

// What a candidate is judged against.
struct Expectation {
  const Outputs* baseline = nullptr;
  // The same model in more precision. Without it, a candidate passes only by being close to the
  // baseline; with it, also by being about as near to this as the baseline is.
  const Outputs* reference = nullptr;
  // The reference with jittered weights, which shows what rounding can do by bad luck.
  const Outputs* jittered = nullptr;
};

absl::StatusOr<v1::Accuracy> JudgeOutputs(const Outputs& candidate, const Expectation& expected,
                                          const AccuracyRule& rule);

// For the outputs of every submodule. Those that the candidate did not record are passed over.
absl::StatusOr<v1::Localization> FindFirstDivergence(const Outputs& candidate,
                                                     const Expectation& expected,
                                                     const AccuracyRule& rule);

// Whether a verdict could be another with more of the Expectation.
bool ReferenceCouldHelp(const v1::Accuracy& accuracy);

}  // namespace tandem
