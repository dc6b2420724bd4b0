#include "core/accuracy/tensor_rule.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"

namespace tandem {
namespace {

// The largest of many errors is about this many times their RMS.
constexpr double kLargestOverTypical = 4;

Finding Measured(std::string_view rule, double error, double limit, const Distance& distance) {
  const double share = error == 0 ? 0 : error / limit;
  // Squares can overflow. A NaN severity would rank below the passing tensors, and be overlooked.
  Finding finding{.severity = std::isnan(share) ? std::numeric_limits<double>::infinity() : share,
                  .informative = distance.scale() > 0,
                  .has_nan = distance.has_nan(),
                  .tolerable = true};
  finding.accuracy.set_rule(rule);
  finding.accuracy.set_error(error);
  finding.accuracy.set_limit(limit);
  return finding;
}

Finding NonFinite(const Distance& distance, std::string_view whose) {
  return Finding::Failure(
      "non_finite", absl::StrFormat("is NaN or infinite unlike the %s's, in %d of its elements",
                                    whose, distance.non_finite_mismatches()));
}

class TensorJudge {
 public:
  TensorJudge(const Comparison& comparison, const Surroundings& surroundings,
              const AccuracyRule& rule)
      : comparison_(comparison), surroundings_(surroundings), rule_(rule) {}

  Finding Floats() const {
    Finding close = ByCloseness();
    if (!close.failed() && close.informative && !close.has_nan) return close;
    Finding best = close;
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
  Finding Integers() const {
    const uint64_t baseline_wrong = comparison_.baseline_error.mismatches();
    if (comparison_.unequal == 0 || baseline_wrong == 0) {
      Finding finding =
          comparison_.unequal == 0
              ? Finding{.informative = comparison_.from_baseline.scale() > 0}
              : Finding::Failure(
                    "exact", absl::StrFormat("differs from the baseline's in %d of its elements",
                                             comparison_.unequal));
      finding.accuracy.set_rule("exact");
      if (comparison_.unequal == 0) finding.accuracy.set_explanation("equals the baseline's");
      return finding;
    }
    const Distance& candidate = comparison_.candidate_error;
    const double limit = Multiplier() * static_cast<double>(baseline_wrong);
    Finding finding =
        Measured("exact", static_cast<double>(candidate.mismatches()), limit, candidate);
    finding.tolerable = false;
    finding.swamped = limit >= static_cast<double>(candidate.count());
    finding.accuracy.set_baseline_error(static_cast<double>(baseline_wrong));
    finding.accuracy.set_multiplier(Multiplier());
    finding.accuracy.set_limit_source(MultiplierInWords(1));
    finding.accuracy.set_explanation(absl::StrFormat(
        "differs from the reference's in %d of its elements, and the baseline's does in %d",
        candidate.mismatches(), baseline_wrong));
    return finding;
  }

 private:
  bool has_reference() const { return !surroundings_.reference_dtype.empty(); }

  // Detects a tensor that holds only rounding, such as the gradient of a bias before a batch norm.
  bool IsTrulyZero() const {
    if (!has_reference()) return comparison_.from_baseline.scale() == 0;
    const double rounding = surroundings_.reference_dtype == "float64" ? 1e-7 : 1e-4;
    return comparison_.candidate_error.scale() <= rounding * surroundings_.group_scale;
  }

  bool OnScaleOfGroup() const { return surroundings_.group_scale > 0 && IsTrulyZero(); }

  double ScaleOf(const Distance& distance) const {
    if (OnScaleOfGroup()) return surroundings_.group_scale;
    const double scale = std::max(distance.scale(), surroundings_.least_scale);
    return scale > 0 ? scale : 1;
  }

  // Errors scatter more where there are few elements or few bits.
  double Multiplier() const {
    constexpr uint64_t kFewElements = 1000;
    const bool scatters = rule_.few_bits || comparison_.candidate_error.count() < kFewElements;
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

  Finding ByCloseness() const {
    const Distance& distance = comparison_.from_baseline;
    if (distance.non_finite_mismatches() > 0) return NonFinite(distance, "baseline");
    const double scale = ScaleOf(distance);
    Finding finding =
        Measured("closeness", distance.largest_excess(), rule_.tolerance * scale, distance);
    finding.scale = scale;
    finding.accuracy.set_limit_source(ToleranceInWords());
    finding.accuracy.set_explanation(absl::StrFormat(
        "differs from the baseline's by up to %.3g, where a typical element is %.3g",
        distance.largest_error(), distance.scale()));
    return finding;
  }

  Finding ByCosine(double min_cosine) const {
    const Distance& distance = comparison_.from_baseline;
    Finding finding =
        Measured("cosine", std::max(1 - distance.cosine(), 0.0), 1 - min_cosine, distance);
    finding.accuracy.set_limit_source(
        absl::StrFormat("the least cosine %g (%s)", min_cosine, rule_.cosine_source));
    finding.accuracy.set_explanation(
        absl::StrFormat("has a cosine similarity of %.6f to the baseline's, and needs %g",
                        distance.cosine(), min_cosine));
    return finding;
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

  Finding ByMeasure(const Measure& measure) const {
    const Distance& candidate = comparison_.candidate_error;
    const double error = (candidate.*measure.of)();
    const double own = (comparison_.baseline_error.*measure.of)();
    // The baseline's error is a single observation, and may be small by luck.
    const double by_group =
        measure.over_typical * surroundings_.group_error_share * candidate.scale();
    // Luck also decides which layers jump under jitter, so the group's jitter counts too.
    const double by_jitter = std::max((comparison_.jitter_error.*measure.of)(),
                                      measure.jitter_share * candidate.scale());
    const double yardstick = std::max({own, by_group, by_jitter});
    const double allowed = measure.times * Multiplier() * yardstick;
    const double unit = (OnScaleOfGroup() ? 1 : measure.slack) * ScaleOf(candidate);

    Finding finding = Measured(measure.rule, error, allowed + rule_.tolerance * unit, candidate);
    finding.tolerance_by_reference = (error - allowed) / unit;
    finding.accuracy.set_baseline_error(own);
    finding.accuracy.set_multiplier(Multiplier());
    const std::string stand_in = absl::StrFormat(
        ", taken as %.3g, which is %s", yardstick,
        by_jitter > by_group ? "what jittering the weights does" : "typical of its group");
    finding.accuracy.set_limit_source(absl::StrCat(MultiplierInWords(measure.times),
                                                   yardstick > own ? stand_in : "",
                                                   ", plus a margin from ", ToleranceInWords()));
    finding.accuracy.set_explanation(absl::StrFormat(
        "has %s of %.3g against the %s reference; the baseline has %.3g, and the limit is %.3g",
        measure.words, error, surroundings_.reference_dtype, own, finding.accuracy.limit()));
    return finding;
  }

  Finding ByReference() const {
    const Distance& candidate = comparison_.candidate_error;
    if (candidate.non_finite_mismatches() > 0) return NonFinite(candidate, "reference");
    const Finding overall = ByMeasure(
        {"rmse", "an RMS error", &Distance::rmse, 1, 0.1, 1, surroundings_.jitter_rms_share});
    const Finding worst = ByMeasure({"max_error", "a largest error", &Distance::largest_error, 2, 1,
                                     kLargestOverTypical, surroundings_.jitter_largest_share});
    Finding finding = overall.severity >= worst.severity ? overall : worst;
    finding.tolerance_by_reference =
        std::max(overall.tolerance_by_reference, worst.tolerance_by_reference);
    finding.swamped = candidate.scale() > 0 && overall.accuracy.limit() >= ScaleOf(candidate);
    return finding;
  }

  const Comparison& comparison_;
  const Surroundings& surroundings_;
  const AccuracyRule& rule_;
};

}  // namespace

AccuracyRule AccuracyRule::Of(const v1::JobSpec& job) {
  AccuracyRule rule{.tolerance = job.tolerance(),
                    .few_bits = job.dtype() != "float32" || job.tf32(),
                    .tolerance_source = job.tolerance_source(),
                    .multiplier_source = job.multiplier_source(),
                    .cosine_source = job.cosine_source()};
  if (job.has_multiplier()) rule.multiplier = job.multiplier();
  if (job.has_min_cosine()) rule.min_cosine = job.min_cosine();
  return rule;
}

Finding Finding::Failure(std::string_view rule, const std::string& explanation) {
  Finding finding{.severity = std::numeric_limits<double>::infinity()};
  finding.accuracy.set_rule(rule);
  finding.accuracy.set_explanation(explanation);
  return finding;
}

Finding JudgeTensor(const Comparison& comparison, const Surroundings& surroundings,
                    const AccuracyRule& rule) {
  const TensorJudge judge(comparison, surroundings, rule);
  return comparison.floating ? judge.Floats() : judge.Integers();
}

}  // namespace tandem
