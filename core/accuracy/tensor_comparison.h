// How far apart the same output of several runs is. Tensors are read a piece at a time, so memory
// does not grow with the model. accuracy.h decides what the distances mean.

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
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

struct Tensor {
  const Outputs* outputs;
  const v1::Output* leaf;
};

// Whether they are the same in all but their elements.
bool HaveOneForm(const v1::Output& one, const v1::Output& other);

// How far one tensor is from another that is taken as right.
class Distance {
 public:
  explicit Distance(double tolerance) : tolerance_(tolerance) {}

  void Add(std::span<const double> values, std::span<const double> truths);
  // Once the values of two sketches have been added, these add what else they tell.
  void AddDigestsOfInfinities(uint64_t value, uint64_t truth);
  void EstimateMismatchesFromHashes(uint64_t elements);

  uint64_t count() const { return count_ > 0 ? count_ : masks_; }
  uint64_t non_finite_mismatches() const { return non_finite_mismatches_; }
  uint64_t mismatches() const { return mismatches_; }
  bool has_nan() const { return has_nan_; }
  double largest_error() const { return largest_error_; }
  double rmse() const { return RootMean(squared_error_); }
  // The largest error beyond `tolerance` times the element's own size.
  double largest_excess() const { return largest_excess_; }
  // The typical size of the truth's elements; 0 if they say nothing.
  double scale() const { return RootMean(count_ > 0 ? squared_truth_ : squared_masks_); }
  // 0 if either is all zeros.
  double cosine() const;

 private:
  void AddUnusual(double value, double truth);
  void AddError(double value, double truth);
  double RootMean(double sum) const;

  double tolerance_;
  uint64_t count_ = 0;
  uint64_t masks_ = 0;
  uint64_t mismatches_ = 0;
  uint64_t non_finite_mismatches_ = 0;
  bool has_nan_ = false;
  double squared_masks_ = 0;
  double squared_truth_ = 0;
  double squared_value_ = 0;
  double squared_error_ = 0;
  double largest_error_ = 0;
  double largest_excess_ = 0;
};

// One output of each run. They have the same shape.
struct Versions {
  Tensor candidate;
  Tensor baseline;
  std::optional<Tensor> reference;
  std::optional<Tensor> jittered;
};

struct Comparison {
  bool floating = false;
  // For integers, to the bit, since a double cannot tell all 64-bit ones apart.
  uint64_t unequal = 0;
  Distance from_baseline;
  // These are from the reference, and empty without one.
  Distance candidate_error;
  Distance baseline_error;
  Distance jitter_error;
  // Above 1 if the distances are those of sketches.
  double elements_per_value = 1;
  // From the baseline, in the elements that sketches keep from a timed call.
  double largest_sampled_error = 0;
};

absl::StatusOr<Comparison> Compare(const Versions& versions, double tolerance);

// The least tolerance by which every element is within it times its own size plus `scale`.
absl::StatusOr<double> ToleranceToBeClose(const Versions& versions, double scale);

}  // namespace tandem
