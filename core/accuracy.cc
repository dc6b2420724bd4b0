#include "core/accuracy.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <optional>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/elements.h"
#include "core/text.h"

namespace tandem {
namespace {

constexpr uint64_t kPieceNumbers = 1 << 15;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Reads one tensor as consecutive pieces.
class TensorReader {
 public:
  static absl::StatusOr<TensorReader> Open(const Outputs& outputs, const v1::Output& leaf) {
    ABSL_ASSIGN_OR_RETURN(const ElementType type, FindElementType(leaf.dtype()));
    uint64_t count = type.numbers_per_element;
    for (const int64_t size : leaf.shape()) count *= size;
    return TensorReader(outputs, type, leaf.offset(), count);
  }

  const Outputs& outputs() const { return *outputs_; }
  bool done() const { return remaining_ == 0; }
  const ElementType& type() const { return type_; }
  const std::vector<char>& raw() const { return raw_; }
  const std::vector<double>& numbers() const { return numbers_; }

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

// How far one tensor is from another that is taken as right.
class Distance {
 public:
  explicit Distance(double tolerance) : tolerance_(tolerance) {}

  void Add(double value, double truth) {
    has_nan_ |= std::isnan(truth);
    if (!std::isfinite(truth) || !std::isfinite(value)) {
      // Infinities that agree are normal in masks; a NaN in the truth says nothing.
      if (value != truth && !std::isnan(truth)) ++non_finite_mismatches_;
      if (std::isfinite(truth)) AddTruth(truth);
      return;
    }
    AddTruth(truth);
    const double error = std::abs(value - truth);
    // The rounding of a mask would dwarf the errors of the elements that matter.
    if (MayBeMask(truth) && error <= tolerance_ * std::abs(truth)) return;
    squared_error_ += error * error;
    largest_error_ = std::max(largest_error_, error);
    largest_excess_ = std::max(largest_excess_, error - tolerance_ * std::abs(truth));
  }

  uint64_t count() const { return count_ > 0 ? count_ : masks_; }
  uint64_t non_finite_mismatches() const { return non_finite_mismatches_; }
  bool has_nan() const { return has_nan_; }
  double largest_error() const { return largest_error_; }
  double rmse() const { return RootMean(squared_error_); }
  // The largest error beyond `tolerance` times the element's own size.
  double largest_excess() const { return largest_excess_; }
  // The typical size of the truth's elements; 0 if they say nothing.
  double scale() const { return RootMean(count_ > 0 ? squared_truth_ : squared_masks_); }

 private:
  // Masks are filled with -1e4, -1e9 or a dtype's limit, which would make any error look small. So
  // such elements set the scale only if there are no others.
  static bool MayBeMask(double truth) { return truth <= -9900 || truth >= 1e30; }

  void AddTruth(double truth) {
    constexpr double kLargestOrdinary = 1e30;
    if (!MayBeMask(truth)) {
      ++count_;
      squared_truth_ += truth * truth;
    } else if (std::abs(truth) < kLargestOrdinary) {
      ++masks_;
      squared_masks_ += truth * truth;
    }
  }

  double RootMean(double sum) const {
    return count() == 0 ? 0 : std::sqrt(sum / static_cast<double>(count()));
  }

  double tolerance_;
  uint64_t count_ = 0;
  uint64_t masks_ = 0;
  double squared_masks_ = 0;
  uint64_t non_finite_mismatches_ = 0;
  bool has_nan_ = false;
  double squared_truth_ = 0;
  double squared_error_ = 0;
  double largest_error_ = 0;
  double largest_excess_ = 0;
};

struct Finding {
  v1::Accuracy accuracy;
  // The error as a share of its limit, so above 1 is a failure.
  double severity = 0;
  // The output is something that a wrong answer would differ from.
  bool informative = false;
  bool has_nan = false;
  // The baseline is so far from the reference that an output of zeros would be within the limit.
  bool swamped = false;
};

Finding Failure(std::string_view rule, const std::string& explanation) {
  Finding finding{.severity = kInfinity};
  finding.accuracy.set_rule(rule);
  finding.accuracy.set_explanation(explanation);
  return finding;
}

Finding Measured(std::string_view rule, double error, double limit, const Distance& distance) {
  Finding finding{.severity = error == 0 ? 0 : error / limit,
                  .informative = distance.scale() > 0,
                  .has_nan = distance.has_nan()};
  finding.accuracy.set_rule(rule);
  finding.accuracy.set_error(error);
  finding.accuracy.set_limit(limit);
  return finding;
}

Finding JudgeCloseness(const Distance& from_baseline, double tolerance) {
  if (from_baseline.non_finite_mismatches() > 0) {
    return Failure(
        "closeness",
        absl::StrFormat("is NaN or infinite unlike the baseline's, in %d of its elements",
                        from_baseline.non_finite_mismatches()));
  }
  const double limit = tolerance * (from_baseline.scale() > 0 ? from_baseline.scale() : 1);
  Finding finding = Measured("closeness", from_baseline.largest_excess(), limit, from_baseline);
  finding.accuracy.set_explanation(
      absl::StrFormat("differs from the baseline's by up to %.3g, where a typical element is %.3g",
                      from_baseline.largest_error(), from_baseline.scale()));
  return finding;
}

Finding JudgeByReference(const Distance& candidate, const Distance& baseline,
                         const ElementType& type, std::string_view reference_dtype,
                         double tolerance) {
  if (candidate.non_finite_mismatches() > 0) {
    return Failure(
        "closeness",
        absl::StrFormat("is NaN or infinite unlike the reference's, in %d of its elements",
                        candidate.non_finite_mismatches()));
  }
  // Errors scatter more where there are few elements or few bits.
  constexpr uint64_t kFewElements = 1000;
  const double multiple = type.bytes == 2 || candidate.count() < kFewElements ? 3 : 2;
  const double slack = tolerance * (candidate.scale() > 0 ? candidate.scale() : 1);
  const auto judge = [&](std::string_view rule, std::string_view measure, double error,
                         double baseline_error, double limit) {
    Finding finding = Measured(rule, error, limit, candidate);
    finding.accuracy.set_baseline_error(baseline_error);
    finding.accuracy.set_explanation(absl::StrFormat(
        "has %s of %.3g against the %s reference; the baseline has %.3g, and the limit is %.3g",
        measure, error, reference_dtype, baseline_error, limit));
    return finding;
  };
  Finding overall = judge("rmse", "an RMS error", candidate.rmse(), baseline.rmse(),
                          multiple * baseline.rmse() + slack / 10);
  Finding worst = judge("max_error", "a largest error", candidate.largest_error(),
                        baseline.largest_error(), 2 * multiple * baseline.largest_error() + slack);
  Finding finding = overall.severity >= worst.severity ? overall : worst;
  finding.swamped = candidate.scale() > 0 && overall.accuracy.limit() >= candidate.scale();
  return finding;
}

absl::StatusOr<Finding> JudgeFloats(TensorReader candidate, TensorReader baseline,
                                    std::optional<TensorReader> reference, double tolerance) {
  Distance from_baseline(tolerance);
  Distance candidate_error(tolerance);
  Distance baseline_error(tolerance);
  while (!candidate.done()) {
    ABSL_RETURN_IF_ERROR(candidate.Next());
    ABSL_RETURN_IF_ERROR(baseline.Next());
    if (reference) {
      ABSL_RETURN_IF_ERROR(reference->Next());
    }
    for (size_t i = 0; i < candidate.numbers().size(); ++i) {
      from_baseline.Add(candidate.numbers()[i], baseline.numbers()[i]);
      if (!reference) continue;
      candidate_error.Add(candidate.numbers()[i], reference->numbers()[i]);
      baseline_error.Add(baseline.numbers()[i], reference->numbers()[i]);
    }
  }
  Finding close = JudgeCloseness(from_baseline, tolerance);
  const bool settled = close.severity <= 1 && close.informative && !close.has_nan;
  if (settled || !reference || candidate_error.has_nan()) return close;
  Finding near = JudgeByReference(candidate_error, baseline_error, candidate.type(),
                                  reference->outputs().dtype, tolerance);
  // Agreeing with a baseline that overflowed or vanished is no fault of the candidate's.
  return near.severity > 1 && close.severity <= 1 ? close : near;
}

absl::StatusOr<Finding> JudgeIntegers(TensorReader candidate, TensorReader baseline) {
  const size_t bytes = candidate.type().bytes;
  uint64_t differing = 0;
  bool informative = false;
  while (!candidate.done()) {
    ABSL_RETURN_IF_ERROR(candidate.Next());
    ABSL_RETURN_IF_ERROR(baseline.Next());
    for (size_t i = 0; i < candidate.numbers().size(); ++i) {
      // As bytes, since a double cannot tell all 64-bit integers apart.
      if (std::memcmp(&candidate.raw()[i * bytes], &baseline.raw()[i * bytes], bytes) != 0) {
        ++differing;
      }
      informative |= baseline.numbers()[i] != 0;
    }
  }
  if (differing > 0) {
    return Failure("exact",
                   absl::StrFormat("differs from the baseline's in %d of its elements", differing));
  }
  Finding finding{.informative = informative};
  finding.accuracy.set_rule("exact");
  finding.accuracy.set_explanation("equals the baseline's");
  return finding;
}

std::string Describe(const v1::Output& leaf) {
  if (leaf.dtype().empty()) return ToValidUtf8(leaf.text().substr(0, 200));
  return absl::StrFormat("%s[%s]", leaf.dtype(), absl::StrJoin(leaf.shape(), ", "));
}

using LeafIndex = std::map<std::string, const v1::Output*>;

LeafIndex IndexOf(const Outputs* outputs) {
  LeafIndex index;
  if (outputs == nullptr) return index;
  for (const v1::Output& leaf : outputs->leaves) index[leaf.name()] = &leaf;
  return index;
}

class Judge {
 public:
  Judge(const Outputs& candidate, const Outputs& baseline, const Outputs* reference,
        double tolerance)
      : candidate_(candidate),
        baseline_(baseline),
        reference_(reference),
        candidate_leaves_(IndexOf(&candidate)),
        reference_leaves_(IndexOf(reference)),
        tolerance_(tolerance) {}

  absl::StatusOr<Finding> JudgeLeaf(const v1::Output& expected) const {
    const auto found = candidate_leaves_.find(expected.name());
    if (found == candidate_leaves_.end()) return Failure("structure", "is missing");
    const v1::Output& actual = *found->second;
    if (actual.dtype() != expected.dtype() || actual.text() != expected.text() ||
        !std::ranges::equal(actual.shape(), expected.shape())) {
      return Failure("structure", absl::StrFormat("is %s, but the baseline's is %s",
                                                  Describe(actual), Describe(expected)));
    }
    if (expected.dtype().empty()) return Finding{};
    ABSL_ASSIGN_OR_RETURN(TensorReader candidate, TensorReader::Open(candidate_, actual));
    ABSL_ASSIGN_OR_RETURN(TensorReader baseline, TensorReader::Open(baseline_, expected));
    if (!candidate.type().floating) return JudgeIntegers(std::move(candidate), std::move(baseline));
    std::optional<TensorReader> reference = OpenReference(expected, baseline.type());
    return JudgeFloats(std::move(candidate), std::move(baseline), std::move(reference), tolerance_);
  }

 private:
  // Empty if float64 gave this output another form, as a data-dependent shape can.
  std::optional<TensorReader> OpenReference(const v1::Output& expected,
                                            const ElementType& type) const {
    const auto found = reference_leaves_.find(expected.name());
    if (found == reference_leaves_.end() ||
        !std::ranges::equal(found->second->shape(), expected.shape())) {
      return std::nullopt;
    }
    absl::StatusOr<TensorReader> reader = TensorReader::Open(*reference_, *found->second);
    if (!reader.ok() || reader->type().numbers_per_element != type.numbers_per_element) {
      return std::nullopt;
    }
    return *std::move(reader);
  }

  const Outputs& candidate_;
  const Outputs& baseline_;
  const Outputs* reference_;
  LeafIndex candidate_leaves_;
  LeafIndex reference_leaves_;
  double tolerance_;
};

v1::Accuracy Conclude(v1::Verdict verdict, const std::string& output, v1::Accuracy accuracy,
                      double tolerance) {
  accuracy.set_verdict(verdict);
  accuracy.set_output(output);
  accuracy.set_explanation(absl::StrCat(output, " ", accuracy.explanation()));
  accuracy.set_tolerance(tolerance);
  return accuracy;
}

v1::Accuracy Unverifiable(const std::string& why) {
  v1::Accuracy accuracy;
  accuracy.set_verdict(v1::VERDICT_UNVERIFIABLE);
  accuracy.set_explanation(why + ", so a wrong answer could not be told from a right one");
  return accuracy;
}

}  // namespace

absl::StatusOr<v1::Accuracy> JudgeOutputs(const Outputs& candidate, const Outputs& baseline,
                                          const Outputs* reference, double tolerance) {
  const Judge judge(candidate, baseline, reference, tolerance);
  Finding worst{.severity = -1};
  std::string worst_name;
  std::string with_nan;
  std::string swamped;
  bool informative = false;
  for (const v1::Output& leaf : baseline.leaves) {
    ABSL_ASSIGN_OR_RETURN(Finding finding, judge.JudgeLeaf(leaf));
    informative |= finding.informative;
    if (finding.has_nan) with_nan = leaf.name();
    if (finding.swamped) swamped = leaf.name();
    if (finding.severity > worst.severity && !finding.accuracy.rule().empty()) {
      worst = std::move(finding);
      worst_name = leaf.name();
    }
  }
  if (worst.severity > 1) return Conclude(v1::VERDICT_FAIL, worst_name, worst.accuracy, tolerance);
  const LeafIndex expected = IndexOf(&baseline);
  for (const v1::Output& leaf : candidate.leaves) {
    if (!expected.contains(leaf.name())) {
      return Conclude(v1::VERDICT_FAIL, leaf.name(),
                      Failure("structure", "is not among the baseline's outputs").accuracy,
                      tolerance);
    }
  }
  if (!with_nan.empty())
    return Unverifiable(absl::StrCat("the baseline's ", with_nan, " has NaNs"));
  if (!swamped.empty()) {
    return Unverifiable(absl::StrCat("the baseline's ", swamped, " is mostly rounding error"));
  }
  if (!informative) return Unverifiable("the baseline's outputs are all zero, infinite or empty");
  return Conclude(v1::VERDICT_PASS, worst_name, worst.accuracy, tolerance);
}

bool ReferenceCouldHelp(const v1::Accuracy& accuracy) {
  return accuracy.verdict() == v1::VERDICT_UNVERIFIABLE ||
         (accuracy.verdict() == v1::VERDICT_FAIL && accuracy.rule() == "closeness");
}

}  // namespace tandem
