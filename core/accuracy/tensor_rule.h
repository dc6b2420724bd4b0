// The accuracy rule for one tensor, which docs/accuracy.md states.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/accuracy/tensor_comparison.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct AccuracyRule {
  double tolerance = 0;
  // Absent: by the dtype and the tensor's size.
  std::optional<double> multiplier;
  std::optional<double> min_cosine;
  // The model computes in 16 bits, whatever its outputs' dtypes.
  bool few_bits = false;
  // What set each of the first three, in words.
  std::string tolerance_source;
  std::string multiplier_source;
  std::string cosine_source;

  // Of a settled job.
  static AccuracyRule Of(const v1::JobSpec& job);
};

// What the tensor's own elements do not tell.
struct Surroundings {
  // Empty without a reference for this tensor.
  std::string_view reference_dtype;
  double least_scale = 0;
  // Of its group: the typical element, and the baseline's typical error as a share of a tensor.
  double group_scale = 0;
  double group_error_share = 0;
  // What jitter did to the group's more sensitive tensors, in RMS and at most, as shares of them.
  double jitter_rms_share = 0;
  double jitter_largest_share = 0;
};

struct Finding {
  v1::Accuracy accuracy;
  // The error as a share of its limit, so above 1 is a failure.
  double severity = 0;
  // The size by which it was compared with the baseline.
  double scale = 0;
  // The output is something that a wrong answer would differ from.
  bool informative = false;
  bool has_nan = false;
  // The baseline is so far from the reference that an output of zeros would be within the limit.
  bool swamped = false;
  // Whether any tolerance would pass it, and the least that would by the reference.
  bool tolerable = false;
  std::optional<double> tolerance_by_reference;

  bool failed() const { return !(severity <= 1); }
  static Finding Failure(std::string_view rule, const std::string& explanation);
};

Finding JudgeTensor(const Comparison& comparison, const Surroundings& surroundings,
                    const AccuracyRule& rule);

}  // namespace tandem
