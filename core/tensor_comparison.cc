#include "core/tensor_comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/numeric/int128.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/elements.h"

namespace tandem {
namespace {

constexpr uint64_t kPieceNumbers = 1 << 13;
// Beyond this, an element is a dtype's limit, and sets no scale even if there are no others.
constexpr double kLargestWithScale = 1e30;

// Masks are filled with -1e4, ±1e9 or a dtype's limit, which would make any error look small. So
// such elements set the scale only if there are no others.
bool IsOrdinary(double truth) { return truth > -9900 && truth < 9.9e8; }

// How many numbers its shape stands for, if a file could hold them.
absl::StatusOr<uint64_t> CountNumbers(const v1::Output& leaf, const ElementType& type) {
  constexpr uint64_t kBeyondAnyFile = uint64_t{1} << 56;
  absl::uint128 count = type.numbers_per_element;
  bool negative = false;
  for (const int64_t size : leaf.shape()) {
    negative |= size < 0;
    count = std::min<absl::uint128>(count * static_cast<uint64_t>(size), kBeyondAnyFile);
  }
  if (!negative && count < kBeyondAnyFile && leaf.offset() < kBeyondAnyFile) {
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
    const uint64_t offset = tensor.leaf->offset();
    // Its last byte first, so that a file that is too short is refused before gigabytes are read.
    if (char last = 0; count > 0) {
      ABSL_RETURN_IF_ERROR(tensor.outputs->read(offset + count * type.bytes - 1, {&last, 1}));
    }
    return TensorReader(*tensor.outputs, type, offset, count);
  }

  bool done() const { return remaining_ == 0; }
  const ElementType& type() const { return type_; }
  const std::vector<double>& numbers() const { return numbers_; }
  std::string_view BytesOf(size_t index) const { return {&raw_[index * type_.bytes], type_.bytes}; }

  absl::Status Next() {
    numbers_.resize(std::min(remaining_, kPieceNumbers));
    raw_.resize(numbers_.size() * type_.bytes);
    ABSL_RETURN_IF_ERROR(outputs_->read(offset_, raw_));
    type_.decode(raw_.data(), numbers_);
    offset_ += raw_.size();
    remaining_ -= numbers_.size();
    return absl::OkStatus();
  }

 private:
  TensorReader(const Outputs& outputs, const ElementType& type, uint64_t offset, uint64_t count)
      : outputs_(&outputs), type_(type), offset_(offset), remaining_(count) {}

  const Outputs* outputs_;
  ElementType type_;
  uint64_t offset_;
  uint64_t remaining_;
  std::vector<char> raw_;
  std::vector<double> numbers_;
};

using Readers = std::vector<TensorReader>;

absl::Status ForEachPiece(const std::vector<Tensor>& tensors,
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
  return absl::OkStatus();
}

}  // namespace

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
  } else if (std::abs(truth) < kLargestWithScale) {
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

double Distance::cosine() const {
  const double lengths = std::sqrt(squared_value_ * squared_truth_);
  return lengths > 0 ? (squared_value_ + squared_truth_ - squared_error_) / (2 * lengths) : 0;
}

double Distance::RootMean(double sum) const {
  return count() == 0 ? 0 : std::sqrt(sum / static_cast<double>(count()));
}

absl::StatusOr<Comparison> Compare(const Versions& versions, double tolerance) {
  ABSL_ASSIGN_OR_RETURN(const ElementType type, FindElementType(versions.baseline.leaf->dtype()));
  const Distance none(type.floating ? tolerance : 0);
  Comparison comparison{type.floating, 0, none, none, none, none};
  std::vector<Tensor> tensors = {versions.candidate, versions.baseline};
  if (versions.reference) tensors.push_back(*versions.reference);
  if (versions.reference && versions.jittered) tensors.push_back(*versions.jittered);
  ABSL_RETURN_IF_ERROR(ForEachPiece(tensors, [&](const Readers& readers) {
    const TensorReader& candidate = readers[0];
    const TensorReader& baseline = readers[1];
    comparison.from_baseline.Add(candidate.numbers(), baseline.numbers());
    for (size_t i = 0; !type.floating && i < candidate.numbers().size(); ++i) {
      comparison.unequal += candidate.BytesOf(i) == baseline.BytesOf(i) ? 0 : 1;
    }
    if (readers.size() == 2) return;
    const std::vector<double>& truths = readers[2].numbers();
    comparison.candidate_error.Add(candidate.numbers(), truths);
    comparison.baseline_error.Add(baseline.numbers(), truths);
    if (readers.size() > 3) comparison.jitter_error.Add(readers[3].numbers(), truths);
  }));
  return comparison;
}

absl::StatusOr<double> ToleranceToBeClose(const Versions& versions, double scale) {
  double tolerance = 0;
  ABSL_RETURN_IF_ERROR(
      ForEachPiece({versions.candidate, versions.baseline}, [&](const Readers& readers) {
        for (size_t i = 0; i < readers[0].numbers().size(); ++i) {
          const double truth = readers[1].numbers()[i];
          const double share =
              std::abs(readers[0].numbers()[i] - truth) / (std::abs(truth) + scale);
          // False for NaN.
          if (share > tolerance) tolerance = share;
        }
      }));
  return tolerance;
}

}  // namespace tandem
