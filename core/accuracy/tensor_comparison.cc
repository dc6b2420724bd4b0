#include "core/accuracy/tensor_comparison.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/accuracy/elements.h"

namespace tandem {
namespace {

constexpr uint64_t kPieceNumbers = 1 << 13;
// A larger element is a dtype's limit. It never sets the scale, even if there is no other element.
constexpr double kMaxElementWithScale = 1e30;
constexpr double kSmallestMask = -1e4;

// Masks are filled with -1e4, ±1e9 or a dtype's limit, which would make any error look small. So
// such elements set the scale only if there are no others.
bool IsOrdinary(double truth) { return truth > -9900 && truth < 9.9e8; }

// Returns how many numbers the output's shape holds. Fails if no file could be that large.
absl::StatusOr<uint64_t> CountNumbers(const v1::Output& leaf, const ElementType& type) {
  constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 56;
  absl::uint128 count = type.numbers_per_element;
  bool negative = false;
  for (const int64_t size : leaf.shape()) {
    negative |= size < 0;
    count = std::min<absl::uint128>(count * static_cast<uint64_t>(size), kBeyondAnyFile);
  }
  if (!negative && count < kBeyondAnyFile && leaf.offset() < kBeyondAnyFile &&
      leaf.sketch_values() <= count) {
    return absl::Uint128Low64(count);
  }
  return absl::DataLossError(absl::StrCat(leaf.name(), " has an impossible shape or offset"));
}

// Reads one tensor as consecutive pieces.
class TensorReader {
 public:
  static absl::StatusOr<TensorReader> Open(const Tensor& tensor) {
    ABSL_ASSIGN_OR_RETURN(const ElementType type, FindElementType(tensor.leaf->dtype()));
    ABSL_ASSIGN_OR_RETURN(const uint64_t count, CountNumbers(*tensor.leaf, type));
    TensorReader reader(*tensor.outputs, type, tensor.leaf->offset(), count);
    if (tensor.leaf->sketch_values() > 0) {
      ABSL_RETURN_IF_ERROR(reader.ReadAsSketch(tensor.leaf->sketch_values()));
    }
    // Read the last byte first, so that a truncated file fails before gigabytes are read.
    if (char last = 0; count > 0) {
      const uint64_t end = reader.offset_ + reader.values_ * reader.type_.bytes;
      ABSL_RETURN_IF_ERROR(tensor.outputs->read(end - 1, {&last, 1}));
    }
    return reader;
  }

  bool done() const { return remaining_ == 0 && !masks_follow_; }
  const SketchHeader& header() const { return header_; }
  const std::vector<double>& numbers() const { return numbers_; }
  std::string_view BytesOf(size_t index) const { return {&raw_[index * type_.bytes], type_.bytes}; }

  absl::Status Next() {
    if (remaining_ == 0) {
      in_masks_ = std::exchange(masks_follow_, false);
      remaining_ = values_;
    }
    numbers_.resize(std::min(remaining_, kPieceNumbers));
    raw_.resize(numbers_.size() * type_.bytes);
    if (in_masks_ && header_.has_masks == 0) {
      std::ranges::fill(raw_, 0);
    } else {
      ABSL_RETURN_IF_ERROR(outputs_->read(offset_, raw_));
    }
    type_.decode(raw_.data(), numbers_);
    // Shift each sum of masks into the range of masks, so that it is judged as a mask.
    if (in_masks_) {
      for (double& number : numbers_) number = kSmallestMask - number;
    }
    offset_ += raw_.size();
    remaining_ -= numbers_.size();
    return absl::OkStatus();
  }

 private:
  TensorReader(const Outputs& outputs, const ElementType& type, uint64_t offset, uint64_t count)
      : outputs_(&outputs), type_(type), offset_(offset), values_(count), remaining_(count) {}

  absl::Status ReadAsSketch(uint64_t blocks) {
    std::array<char, sizeof(header_)> bytes{};
    ABSL_RETURN_IF_ERROR(outputs_->read(offset_, bytes));
    header_ = std::bit_cast<SketchHeader>(bytes);
    offset_ += bytes.size();
    values_ = remaining_ = blocks;
    masks_follow_ = type_.floating;
    const bool narrow = type_.floating && type_.bytes < sizeof(double);
    ABSL_ASSIGN_OR_RETURN(type_, FindElementType(narrow ? "float32" : "float64"));
    return absl::OkStatus();
  }

  const Outputs* outputs_;
  ElementType type_;
  uint64_t offset_;
  uint64_t values_;
  uint64_t remaining_;
  SketchHeader header_;
  // A sketch of floats has the sums of its masks after its values.
  bool masks_follow_ = false;
  bool in_masks_ = false;
  std::vector<char> raw_;
  std::vector<double> numbers_;
};

using Readers = std::vector<TensorReader>;

// Reads the tensors in step, a piece at a time. Returns the exhausted readers.
absl::StatusOr<Readers> ForEachPiece(const std::vector<Tensor>& tensors,
                                     absl::FunctionRef<void(const Readers&)> on_piece) {
  Readers readers;
  for (const Tensor& tensor : tensors) {
    ABSL_ASSIGN_OR_RETURN(TensorReader reader, TensorReader::Open(tensor));
    readers.push_back(std::move(reader));
  }
  while (!readers.front().done()) {
    for (TensorReader& reader : readers) ABSL_RETURN_IF_ERROR(reader.Next());
    on_piece(readers);
  }
  return readers;
}

// The readers are in the order of the fields of ComparedTensors.
void ForEachDistance(
    const Readers& readers, TensorComparison& comparison,
    absl::FunctionRef<void(Distance&, const TensorReader& value, const TensorReader& truth)> add) {
  add(comparison.from_baseline, readers[0], readers[1]);
  if (readers.size() == 2) return;
  add(comparison.candidate_error, readers[0], readers[2]);
  add(comparison.baseline_error, readers[1], readers[2]);
  if (readers.size() > 3) add(comparison.jitter_error, readers[3], readers[2]);
}

void FinishSketches(const Readers& readers, uint64_t elements, double tolerance,
                    TensorComparison& comparison) {
  ForEachDistance(readers, comparison,
                  [&](Distance& distance, const TensorReader& value, const TensorReader& truth) {
                    if (comparison.floating) {
                      distance.AddDigestsOfInfinities(value.header().infinities,
                                                      truth.header().infinities);
                    } else {
                      distance.EstimateMismatchesFromHashes(elements);
                    }
                  });
  if (!comparison.floating) comparison.unequal = comparison.from_baseline.mismatches();
  Distance sampled(tolerance);
  sampled.Add(readers[0].header().samples, readers[1].header().samples);
  comparison.largest_sampled_error = sampled.largest_error();
}

}  // namespace

bool HaveSameForm(const v1::Output& one, const v1::Output& other) {
  return one.dtype() == other.dtype() && one.text() == other.text() &&
         std::ranges::equal(one.shape(), other.shape()) &&
         one.sketch_values() == other.sketch_values();
}

inline void Distance::AddError(double value, double truth) {
  const double error = std::abs(value - truth);
  mismatches_ += error > 0 ? 1 : 0;
  squared_error_ += error * error;
  largest_error_ = std::max(largest_error_, error);
  largest_excess_ = std::max(largest_excess_, error - tolerance_ * std::abs(truth));
}

void Distance::AddUnusual(double value, double truth) {
  if (IsOrdinary(truth)) {
    ++count_;
    squared_truth_ += truth * truth;
  } else if (std::abs(truth) < kMaxElementWithScale) {
    ++masks_;
    squared_masks_ += truth * truth;
  }
  has_nan_ |= std::isnan(truth);
  if (!std::isfinite(truth) || !std::isfinite(value)) {
    // Infinities that agree are normal in masks; a NaN in the truth says nothing.
    if (value != truth && !std::isnan(truth)) ++non_finite_mismatches_;
  } else if (std::abs(value - truth) > tolerance_ * std::abs(truth)) {
    // The rounding of a mask would dwarf the errors of the elements that matter.
    AddError(value, truth);
  }
}

void Distance::Add(std::span<const double> values, std::span<const double> truths) {
  for (size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
    const double truth = truths[i];
    if (!IsOrdinary(truth) || !std::isfinite(value)) [[unlikely]] {
      AddUnusual(value, truth);
      continue;
    }
    ++count_;
    squared_truth_ += truth * truth;
    squared_value_ += value * value;
    if (value != truth) AddError(value, truth);
  }
}

void Distance::AddDigestsOfInfinities(uint64_t value, uint64_t truth) {
  if (value != truth && !has_nan_) ++non_finite_mismatches_;
}

void Distance::EstimateMismatchesFromHashes(uint64_t elements) {
  // Two hashes differ by a mean square of 1/6, or of 1/12 if one is zero.
  constexpr double kMeanSquare = 1.0 / 8;
  count_ = elements;
  // fmin returns its second argument if the first is NaN.
  const double estimate = std::fmin(squared_error_ / kMeanSquare, static_cast<double>(elements));
  mismatches_ = std::max(mismatches_, static_cast<uint64_t>(estimate)) + non_finite_mismatches_;
}

double Distance::cosine() const {
  const double lengths = std::sqrt(squared_value_ * squared_truth_);
  return lengths > 0 ? (squared_value_ + squared_truth_ - squared_error_) / (2 * lengths) : 0;
}

double Distance::RootMean(double sum) const {
  return count() == 0 ? 0 : std::sqrt(sum / static_cast<double>(count()));
}

absl::StatusOr<TensorComparison> Compare(const ComparedTensors& runs, double tolerance) {
  ABSL_ASSIGN_OR_RETURN(const ElementType type, FindElementType(runs.baseline.leaf->dtype()));
  const Distance none(type.floating ? tolerance : 0);
  TensorComparison comparison{type.floating, 0, none, none, none, none};
  std::vector<Tensor> tensors = {runs.candidate, runs.baseline};
  if (runs.reference) tensors.push_back(*runs.reference);
  if (runs.reference && runs.jittered) tensors.push_back(*runs.jittered);
  const auto add_piece = [&](const Readers& readers) {
    ForEachDistance(readers, comparison,
                    [](Distance& distance, const TensorReader& value, const TensorReader& truth) {
                      distance.Add(value.numbers(), truth.numbers());
                    });
    for (size_t i = 0; !type.floating && i < readers[0].numbers().size(); ++i) {
      comparison.unequal += readers[0].BytesOf(i) == readers[1].BytesOf(i) ? 0 : 1;
    }
  };
  ABSL_ASSIGN_OR_RETURN(const Readers readers, ForEachPiece(tensors, add_piece));
  if (const uint64_t blocks = runs.baseline.leaf->sketch_values(); blocks > 0) {
    ABSL_ASSIGN_OR_RETURN(const uint64_t elements, CountNumbers(*runs.baseline.leaf, type));
    comparison.elements_per_value = static_cast<double>(elements) / static_cast<double>(blocks);
    FinishSketches(readers, elements, tolerance, comparison);
  }
  return comparison;
}

absl::StatusOr<double> ToleranceToBeClose(const ComparedTensors& runs, double scale) {
  double tolerance = 0;
  ABSL_RETURN_IF_ERROR(ForEachPiece({runs.candidate, runs.baseline}, [&](const Readers& readers) {
                         for (size_t i = 0; i < readers[0].numbers().size(); ++i) {
                           const double truth = readers[1].numbers()[i];
                           const double share = std::abs(readers[0].numbers()[i] - truth) /
                                                (std::abs(truth) + scale);
                           // The comparison is false for NaN, so NaNs are skipped.
                           if (share > tolerance) tolerance = share;
                         }
                       }).status());
  return tolerance;
}

}  // namespace tandem
