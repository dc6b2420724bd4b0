// Compares the sampled outputs of timed calls. docs/accuracy.md states the rule.

#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"
#include "core/accuracy/tensor_comparison.h"
#include "tandem/v1/runner.pb.h"

namespace tandem {

// How far the candidate's elements may be from the baseline's. The limits come from calls whose
// whole outputs were judged.
class SampleLimits {
 public:
  // `low_precision` is as in AccuracyRule.
  SampleLimits(double tolerance, bool low_precision)
      : tolerance_(tolerance), low_precision_(low_precision) {}

  // Widens the limits so that they allow for the differences in this call.
  absl::Status Learn(const Outputs& baseline, const Outputs& candidate);

  // Describes the first output that is beyond its limit. Returns "" if every output is within.
  std::string Mismatch(const v1::CallSummary& baseline, const v1::CallSummary& candidate) const;

 private:
  struct Limit {
    bool floating = true;
    // A backend with its own copy of the model cannot show its buffers.
    bool may_be_missing = false;
    double scale = 0;
    double largest_error = 0;
  };

  std::string Mismatch(const v1::OutputSample& baseline, const v1::OutputSample& candidate,
                       const Limit& limit) const;
  Limit LimitOf(const std::string& name) const;

  double tolerance_;
  bool low_precision_;
  std::map<std::string, Limit> limits_;
};

}  // namespace tandem
