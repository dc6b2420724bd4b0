// Judges one tensor by the accuracy rule, which docs/accuracy.md states.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/accuracy/tensor_comparison.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct AccuracyRule {
  double tolerance = 0;
  // If unset, the multiplier depends on the dtype and the tensor's size.
  std::optional<double> multiplier;
  std::optional<double> min_cosine;
  // The model computes in 16 bits, whatever its outputs' dtypes.
  bool low_precision = false;
  // Where each of the three settings above came from, in words for the user.
  std::string tolerance_source;
  std::string multiplier_source;
  std::string cosine_source;

  // Returns the rule of a job whose defaults have been filled in.
  static AccuracyRule Of(const v1::JobSpec& job);
};

// Facts that the judgement of a tensor needs besides the tensor's own elements.
struct TensorContext {
  // Empty if this tensor has no reference.
  std::string_view reference_dtype;
  double min_scale = 0;
  // The RMS element of the tensor's group, and the baseline's median relative error in that group.
  double group_scale = 0;
  double group_error_share = 0;
  // The relative RMS error and largest error that jitter caused in the group's sensitive tensors.
  double jitter_rms_share = 0;
  double jitter_largest_share = 0;
};

struct TensorVerdict {
  v1::Accuracy accuracy;
  // The error as a share of its limit, so above 1 is a failure.
  double severity = 0;
  // The typical element size that was used in the comparison with the baseline.
  double scale = 0;
  // The output is not all zeros, so a wrong answer would differ from it.
  bool informative = false;
  bool has_nan = false;
  // The baseline is so far from the reference that an output of zeros would be within the limit.
  bool too_noisy = false;
  // Whether some tolerance would pass the tensor, and the smallest that would by the reference.
  bool tolerable = false;
  std::optional<double> tolerance_by_reference;

  bool failed() const { return !(severity <= 1); }
  static TensorVerdict Failure(std::string_view rule, const std::string& explanation);
};

TensorVerdict JudgeTensor(const TensorComparison& comparison, const TensorContext& context,
                          const AccuracyRule& rule);

}  // namespace tandem
