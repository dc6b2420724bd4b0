// Measures how far one output differs between several runs. Tensors are read a piece at a time, so
// memory does not grow with the model. tensor_rule.h decides what the distances mean.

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

// The outputs of one call of a model.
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

// Returns whether two outputs agree in everything but the values of their elements.
bool HaveSameForm(const v1::Output& one, const v1::Output& other);

// Accumulates the error of a tensor's values against another tensor, the truth.
class Distance {
 public:
  explicit Distance(double tolerance) : tolerance_(tolerance) {}

  void Add(std::span<const double> values, std::span<const double> truths);
  // For sketches only. Call these after Add, to use the rest of the sketches' information.
  void AddDigestsOfInfinities(uint64_t value, uint64_t truth);
  void EstimateMismatchesFromHashes(uint64_t elements);

  uint64_t count() const { return count_ > 0 ? count_ : masks_; }
  uint64_t non_finite_mismatches() const { return non_finite_mismatches_; }
  uint64_t mismatches() const { return mismatches_; }
  bool has_nan() const { return has_nan_; }
  double largest_error() const { return largest_error_; }
  double rmse() const { return RootMean(squared_error_); }
  // Returns the largest amount by which an error exceeds `tolerance` times its element's size.
  double largest_excess() const { return largest_excess_; }
  // Returns the RMS of the truth's elements, or 0 if no element is usable.
  double scale() const { return RootMean(count_ > 0 ? squared_truth_ : squared_masks_); }
  // Returns the cosine similarity, or 0 if either tensor is all zeros.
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

// The same output from each run. All the tensors have one shape.
struct ComparedTensors {
  Tensor candidate;
  Tensor baseline;
  std::optional<Tensor> reference;
  std::optional<Tensor> jittered;
};

struct TensorComparison {
  bool floating = false;
  // The number of integers that differ. Bytes are compared: a double cannot hold every int64.
  uint64_t unequal = 0;
  Distance from_baseline;
  // Distances from the reference. They are empty if there is no reference.
  Distance candidate_error;
  Distance baseline_error;
  Distance jitter_error;
  // Above 1 if the distances were measured on sketches.
  double elements_per_value = 1;
  // The largest error against the baseline among the elements in SketchHeader::samples.
  double largest_sampled_error = 0;
};

absl::StatusOr<TensorComparison> Compare(const ComparedTensors& runs, double tolerance);

// Returns the smallest t such that every element's error is within t * (|element| + scale).
absl::StatusOr<double> ToleranceToBeClose(const ComparedTensors& runs, double scale);

}  // namespace tandem
