#include "core/timing_guards.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/speedup.h"
#include "core/statistics.h"
#include "core/vocabulary.h"

namespace tandem {
namespace {

// The log ratio of each sample in a pair's last third to its counterpart in the first.
std::vector<double> ChangesOf(std::span<const v1::PairSamples> pairs, Side side) {
  std::vector<double> changes;
  for (const v1::PairSamples& pair : pairs) {
    const std::vector<double> seconds = SecondsOf(pair, side);
    const size_t third = seconds.size() / 3;
    for (size_t i = 0; i < third; ++i) {
      changes.push_back(std::log(seconds[seconds.size() - third + i] / seconds[i]));
    }
  }
  return changes;
}

bool IsBeyondScatter(const std::vector<double>& changes, double least) {
  constexpr double kMinStandardErrors = 4;
  constexpr size_t kMinComparisons = 4;
  if (changes.size() < kMinComparisons) return false;
  const double standard_error = RobustDeviation(changes) / std::sqrt(changes.size());
  return std::abs(Median(changes)) >= std::max(least, kMinStandardErrors * standard_error);
}

std::optional<v1::Warning> DriftWarning(std::span<const v1::PairSamples> pairs) {
  constexpr double kApart = 0.1;
  // A shared host's own speed wanders by a quarter, which taking turns cancels.
  constexpr double kTogether = 0.35;
  const std::vector<double> baseline = ChangesOf(pairs, Side::kBaseline);
  const std::vector<double> candidate = ChangesOf(pairs, Side::kCandidate);
  std::vector<double> apart;
  std::ranges::transform(baseline, candidate, std::back_inserter(apart), std::minus());
  if (!IsBeyondScatter(apart, kApart) && !IsBeyondScatter(baseline, kTogether)) return std::nullopt;
  return MakeWarning(
      "drift",
      absl::StrFormat(
          "during timing, the baseline's time changed by %+.0f%% and the candidate's by %+.0f%%",
          100 * std::expm1(Median(baseline)), 100 * std::expm1(Median(candidate))));
}

struct Modes {
  double fast_seconds;
  double slow_seconds;
};

// Two sizeable groups of samples with a gap between them that is wide for their own scatter.
std::optional<Modes> TwoModes(std::span<const v1::PairSamples> pairs, Side side) {
  constexpr size_t kMinSamples = 12;
  constexpr double kMinRatio = 1.15;
  constexpr double kMinDeviationsApart = 8;
  std::vector<double> seconds;
  for (const v1::PairSamples& pair : pairs) {
    std::ranges::copy(SecondsOf(pair, side), std::back_inserter(seconds));
  }
  if (seconds.size() < kMinSamples) return std::nullopt;
  std::ranges::sort(seconds);
  for (int percent = 20; percent <= 80; percent += 5) {
    const auto split = seconds.begin() + std::ssize(seconds) * percent / 100;
    const std::vector<double> fast(seconds.begin(), split);
    const std::vector<double> slow(split, seconds.end());
    const Modes modes{Median(fast), Median(slow)};
    const double scatter = std::max(RobustDeviation(fast), RobustDeviation(slow));
    if (modes.slow_seconds > kMinRatio * modes.fast_seconds &&
        modes.slow_seconds - modes.fast_seconds > kMinDeviationsApart * scatter) {
      return modes;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<v1::Warning> SampleWarnings(std::span<const v1::PairSamples> pairs) {
  if (const std::optional<v1::Warning> drift = DriftWarning(pairs)) return {*drift};
  std::vector<v1::Warning> warnings;
  for (const Side side : {Side::kBaseline, Side::kCandidate}) {
    const std::string_view name = NameOf(side);
    if (const std::optional<Modes> modes = TwoModes(pairs, side)) {
      warnings.push_back(MakeWarning(
          "bimodal", absl::StrFormat("the %s's times fall into two groups, near %.3g and %.3g ms",
                                     name, modes->fast_seconds * 1e3, modes->slow_seconds * 1e3)));
    }
  }
  return warnings;
}

std::optional<v1::Warning> SlowBaselineWarning(double baseline_ms,
                                               const std::vector<double>& elsewhere_ms,
                                               std::string_view where) {
  constexpr double kFarSlower = 1.5;
  if (elsewhere_ms.empty()) return std::nullopt;
  const double usual_ms = Median(elsewhere_ms);
  if (baseline_ms <= kFarSlower * usual_ms) return std::nullopt;
  return MakeWarning(
      kSlowBaseline,
      absl::StrFormat("the baseline took %.3g ms, but %.3g ms %s: the speedup may be "
                      "%.1f times too high",
                      baseline_ms, usual_ms, where, baseline_ms / usual_ms));
}

}  // namespace tandem
