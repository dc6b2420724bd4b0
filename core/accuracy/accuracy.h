// Judges all the outputs of one call, and gives a verdict. docs/accuracy.md states the rule.

#pragma once

#include "absl/status/statusor.h"
#include "core/accuracy/tensor_comparison.h"
#include "core/accuracy/tensor_rule.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

// The outputs that a candidate is judged against.
struct ExpectedOutputs {
  const Outputs* baseline = nullptr;
  // The same model in higher precision. With a reference, a candidate that is far from the baseline
  // still passes if it is about as near to the reference as the baseline is.
  const Outputs* reference = nullptr;
  // The reference, run again with tiny noise (jitter) added to its weights. Its distance from the
  // reference shows how far rounding errors alone can move this model's outputs.
  const Outputs* jittered = nullptr;
};

absl::StatusOr<v1::Accuracy> JudgeOutputs(const Outputs& candidate, const ExpectedOutputs& expected,
                                          const AccuracyRule& rule);

// Finds the first submodule whose output is wrong. Skips outputs that the candidate did not record.
absl::StatusOr<v1::Localization> FindFirstDivergence(const Outputs& candidate,
                                                     const ExpectedOutputs& expected,
                                                     const AccuracyRule& rule);

// Returns whether a reference, or a jittered reference, could change this verdict.
bool ReferenceCouldHelp(const v1::Accuracy& accuracy);

}  // namespace tandem
