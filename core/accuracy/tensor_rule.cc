#include "core/accuracy/tensor_rule.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"

namespace tandem {
namespace {

// The largest of many errors is about this many times their RMS.
constexpr double kLargestOverTypical = 4;

TensorVerdict Measured(std::string_view rule, double error, double limit,
                       const Distance& distance) {
  const double share = error == 0 ? 0 : error / limit;
  // Squares can overflow. A NaN severity would rank below the passing tensors, and be overlooked.
  TensorVerdict verdict{
      .severity = std::isnan(share) ? std::numeric_limits<double>::infinity() : share,
      .informative = distance.scale() > 0,
      .has_nan = distance.has_nan(),
      .tolerable = true};
  verdict.accuracy.set_rule(rule);
  verdict.accuracy.set_error(error);
  verdict.accuracy.set_limit(limit);
  return verdict;
}

TensorVerdict NonFinite(const Distance& distance, std::string_view whose) {
  return TensorVerdict::Failure(
      "non_finite", absl::StrFormat("is NaN or infinite unlike the %s's, in %d of its elements",
                                    whose, distance.non_finite_mismatches()));
}

class TensorJudge {
 public:
  TensorJudge(const TensorComparison& comparison, const TensorContext& context,
              const AccuracyRule& rule)
      : comparison_(comparison), context_(context), rule_(rule) {}

  TensorVerdict Floats() const {
    TensorVerdict close = ByCloseness();
    if (!close.failed() && close.informative && !close.has_nan) return close;
    TensorVerdict best = close;
    if (has_reference() && !comparison_.candidate_error.has_nan()) {
      best = ByReference();
      // Agreeing with a baseline that overflowed or vanished is no fault of the candidate's.
      if (best.failed() && !close.failed()) return close;
    }
    if (best.failed() && close.tolerable && rule_.min_cosine) {
      const std::optional<double> by_reference = best.tolerance_by_reference;
      best = ByCosine(*rule_.min_cosine);
      best.tolerance_by_reference = by_reference;
    }
    best.scale = close.scale;
    return best;
  }

  // Rounding can flip a choice such as an argmax, so the baseline may miss the reference too.
  TensorVerdict Integers() const {
    const uint64_t baseline_wrong = comparison_.baseline_error.mismatches();
    if (comparison_.unequal == 0 || baseline_wrong == 0) {
      TensorVerdict verdict =
          comparison_.unequal == 0
              ? TensorVerdict{.informative = comparison_.from_baseline.scale() > 0}
              : TensorVerdict::Failure(
                    "exact", absl::StrFormat("differs from the baseline's in %d of its elements",
                                             comparison_.unequal));
      verdict.accuracy.set_rule("exact");
      if (comparison_.unequal == 0) verdict.accuracy.set_explanation("equals the baseline's");
      return verdict;
    }
    const Distance& candidate = comparison_.candidate_error;
    const double limit = Multiplier() * static_cast<double>(baseline_wrong);
    TensorVerdict verdict =
        Measured("exact", static_cast<double>(candidate.mismatches()), limit, candidate);
    verdict.tolerable = false;
    verdict.too_noisy = limit >= static_cast<double>(candidate.count());
    verdict.accuracy.set_baseline_error(static_cast<double>(baseline_wrong));
    verdict.accuracy.set_multiplier(Multiplier());
    verdict.accuracy.set_limit_source(MultiplierInWords(1));
    verdict.accuracy.set_explanation(absl::StrFormat(
        "differs from the reference's in %d of its elements, and the baseline's does in %d",
        candidate.mismatches(), baseline_wrong));
    return verdict;
  }

 private:
  bool has_reference() const { return !context_.reference_dtype.empty(); }

  // Detects a tensor that holds only rounding, such as the gradient of a bias before a batch norm.
  bool IsTrulyZero() const {
    if (!has_reference()) return comparison_.from_baseline.scale() == 0;
    const double rounding = context_.reference_dtype == "float64" ? 1e-7 : 1e-4;
    return comparison_.candidate_error.scale() <= rounding * context_.group_scale;
  }

  bool OnScaleOfGroup() const { return context_.group_scale > 0 && IsTrulyZero(); }

  double ScaleOf(const Distance& distance) const {
    if (OnScaleOfGroup()) return context_.group_scale;
    const double scale = std::max(distance.scale(), context_.min_scale);
    return scale > 0 ? scale : 1;
  }

  // Errors scatter more where there are few elements or few bits.
  double Multiplier() const {
    constexpr uint64_t kFewElements = 1000;
    const bool scatters = rule_.low_precision || comparison_.candidate_error.count() < kFewElements;
    return rule_.multiplier.value_or(scatters ? 3 : 2);
  }

  std::string MultiplierInWords(double times) const {
    return absl::StrFormat("%g times the baseline's error (%s)", times * Multiplier(),
                           rule_.multiplier ? rule_.multiplier_source : "the default");
  }

  std::string ToleranceInWords() const {
    return absl::StrFormat("the tolerance %g (%s)%s", rule_.tolerance, rule_.tolerance_source,
                           OnScaleOfGroup() ? ", on its group's scale, as it is truly zero" : "");
  }

  TensorVerdict ByCloseness() const {
    const Distance& distance = comparison_.from_baseline;
    if (distance.non_finite_mismatches() > 0) return NonFinite(distance, "baseline");
    const double scale = ScaleOf(distance);
    TensorVerdict verdict =
        Measured("closeness", distance.largest_excess(), rule_.tolerance * scale, distance);
    verdict.scale = scale;
    verdict.accuracy.set_limit_source(ToleranceInWords());
    verdict.accuracy.set_explanation(absl::StrFormat(
        "differs from the baseline's by up to %.3g, where a typical element is %.3g",
        distance.largest_error(), distance.scale()));
    return verdict;
  }

  TensorVerdict ByCosine(double min_cosine) const {
    const Distance& distance = comparison_.from_baseline;
    TensorVerdict verdict =
        Measured("cosine", std::max(1 - distance.cosine(), 0.0), 1 - min_cosine, distance);
    verdict.accuracy.set_limit_source(
        absl::StrFormat("the minimum cosine %g (%s)", min_cosine, rule_.cosine_source));
    verdict.accuracy.set_explanation(
        absl::StrFormat("has a cosine similarity of %.6f to the baseline's, and needs %g",
                        distance.cosine(), min_cosine));
    return verdict;
  }

  struct Measure {
    std::string_view rule;
    std::string_view words;
    double (Distance::*of)() const;
    // Factors for the multiplier, the tolerance and the group's typical error, in that order.
    double times;
    double slack;
    double over_typical;
    double jitter_share;
  };

  TensorVerdict ByMeasure(const Measure& measure) const {
    const Distance& candidate = comparison_.candidate_error;
    const double error = (candidate.*measure.of)();
    const double own = (comparison_.baseline_error.*measure.of)();
    // The baseline's error is a single observation, and may be small by luck.
    const double by_group = measure.over_typical * context_.group_error_share * candidate.scale();
    // Luck also decides which layers jump under jitter, so the group's jitter counts too.
    const double by_jitter = std::max((comparison_.jitter_error.*measure.of)(),
                                      measure.jitter_share * candidate.scale());
    const double yardstick = std::max({own, by_group, by_jitter});
    const double allowed = measure.times * Multiplier() * yardstick;
    const double unit = (OnScaleOfGroup() ? 1 : measure.slack) * ScaleOf(candidate);

    TensorVerdict verdict =
        Measured(measure.rule, error, allowed + rule_.tolerance * unit, candidate);
    verdict.tolerance_by_reference = (error - allowed) / unit;
    verdict.accuracy.set_baseline_error(own);
    verdict.accuracy.set_multiplier(Multiplier());
    const std::string stand_in = absl::StrFormat(
        ", taken as %.3g, which is %s", yardstick,
        by_jitter > by_group ? "what jittering the weights does" : "typical of its group");
    verdict.accuracy.set_limit_source(absl::StrCat(MultiplierInWords(measure.times),
                                                   yardstick > own ? stand_in : "",
                                                   ", plus a margin from ", ToleranceInWords()));
    verdict.accuracy.set_explanation(absl::StrFormat(
        "has %s of %.3g against the %s reference; the baseline has %.3g, and the limit is %.3g",
        measure.words, error, context_.reference_dtype, own, verdict.accuracy.limit()));
    return verdict;
  }

  TensorVerdict ByReference() const {
    const Distance& candidate = comparison_.candidate_error;
    if (candidate.non_finite_mismatches() > 0) return NonFinite(candidate, "reference");
    const TensorVerdict overall =
        ByMeasure({"rmse", "an RMS error", &Distance::rmse, 1, 0.1, 1, context_.jitter_rms_share});
    const TensorVerdict worst =
        ByMeasure({"max_error", "a largest error", &Distance::largest_error, 2, 1,
                   kLargestOverTypical, context_.jitter_largest_share});
    TensorVerdict verdict = overall.severity >= worst.severity ? overall : worst;
    verdict.tolerance_by_reference =
        std::max(overall.tolerance_by_reference, worst.tolerance_by_reference);
    verdict.too_noisy = candidate.scale() > 0 && overall.accuracy.limit() >= ScaleOf(candidate);
    return verdict;
  }

  const TensorComparison& comparison_;
  const TensorContext& context_;
  const AccuracyRule& rule_;
};

}  // namespace

AccuracyRule AccuracyRule::Of(const v1::JobSpec& job) {
  AccuracyRule rule{.tolerance = job.tolerance(),
                    .low_precision = job.dtype() != "float32" || job.tf32(),
                    .tolerance_source = job.tolerance_source(),
                    .multiplier_source = job.multiplier_source(),
                    .cosine_source = job.cosine_source()};
  if (job.has_multiplier()) rule.multiplier = job.multiplier();
  if (job.has_min_cosine()) rule.min_cosine = job.min_cosine();
  return rule;
}

TensorVerdict TensorVerdict::Failure(std::string_view rule, const std::string& explanation) {
  TensorVerdict verdict{.severity = std::numeric_limits<double>::infinity()};
  verdict.accuracy.set_rule(rule);
  verdict.accuracy.set_explanation(explanation);
  return verdict;
}

TensorVerdict JudgeTensor(const TensorComparison& comparison, const TensorContext& context,
                          const AccuracyRule& rule) {
  const TensorJudge judge(comparison, context, rule);
  return comparison.floating ? judge.Floats() : judge.Integers();
}

}  // namespace tandem
