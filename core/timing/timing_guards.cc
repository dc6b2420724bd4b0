#include "core/timing/timing_guards.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/batch/vocabulary.h"
#include "core/timing/speedup.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

// The smallest changes worth a warning, as log ratios: between the sides, and in both at once. A
// shared host's own speed wanders by a third, but taking turns cancels that.
constexpr double kMinChangeApart = 0.1;
constexpr double kMinChangeTogether = 0.4;

// Returns the log ratio of each sample in a pair's last third to its counterpart in the first.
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

bool IsBeyondScatter(const std::vector<double>& changes, double min_change) {
  constexpr double kMinStandardErrors = 4;
  constexpr size_t kMinComparisons = 4;
  if (changes.size() < kMinComparisons) return false;
  const double standard_error = RobustDeviation(changes) / std::sqrt(changes.size());
  return std::abs(Median(changes)) >= std::max(min_change, kMinStandardErrors * standard_error);
}

std::optional<v1::Warning> DriftWarning(std::span<const v1::PairSamples> pairs) {
  const std::vector<double> baseline = ChangesOf(pairs, Side::kBaseline);
  const std::vector<double> candidate = ChangesOf(pairs, Side::kCandidate);
  std::vector<double> apart;
  std::ranges::transform(baseline, candidate, std::back_inserter(apart), std::minus());
  if (!IsBeyondScatter(apart, kMinChangeApart) && !IsBeyondScatter(baseline, kMinChangeTogether))
    return std::nullopt;
  return MakeWarning(
      "drift",
      absl::StrFormat(
          "during timing, the baseline's time changed by %+.0f%% and the candidate's by %+.0f%%",
          100 * std::expm1(Median(baseline)), 100 * std::expm1(Median(candidate))));
}

struct Modes {
  double low;
  double high;
};

// Finds two sizeable groups of values whose gap is wide compared with their own scatter.
std::optional<Modes> TwoModes(std::vector<double> values, double min_ratio) {
  constexpr size_t kMinValues = 12;
  constexpr double kMinDeviationsApart = 8;
  if (values.size() < kMinValues) return std::nullopt;
  std::ranges::sort(values);
  for (int percent = 25; percent <= 75; percent += 5) {
    const auto split = values.begin() + std::ssize(values) * percent / 100;
    const std::vector<double> low(values.begin(), split);
    const std::vector<double> high(split, values.end());
    const Modes modes{Median(low), Median(high)};
    const double scatter = std::max(RobustDeviation(low), RobustDeviation(high));
    if (modes.high > min_ratio * modes.low &&
        modes.high - modes.low > kMinDeviationsApart * scatter) {
      return modes;
    }
  }
  return std::nullopt;
}

std::optional<v1::Warning> BimodalWarning(std::span<const v1::PairSamples> pairs) {
  std::vector<double> baseline;
  std::vector<double> candidate;
  for (const v1::PairSamples& pair : pairs) {
    std::ranges::copy(SecondsOf(pair, Side::kBaseline), std::back_inserter(baseline));
    std::ranges::copy(SecondsOf(pair, Side::kCandidate), std::back_inserter(candidate));
  }
  for (const Side side : {Side::kBaseline, Side::kCandidate}) {
    if (const auto modes = TwoModes(side == Side::kBaseline ? baseline : candidate,
                                    std::exp(kMinChangeTogether))) {
      return MakeWarning(
          "bimodal", absl::StrFormat("the %s's times fall into two groups, near %.3g and %.3g ms",
                                     NameOf(side), modes->low * 1e3, modes->high * 1e3));
    }
  }
  std::vector<double> speedups;
  std::ranges::transform(baseline, candidate, std::back_inserter(speedups), std::divides());
  const std::optional<Modes> modes = TwoModes(speedups, std::exp(kMinChangeApart));
  if (!modes) return std::nullopt;
  return MakeWarning(
      "bimodal", absl::StrFormat("the rounds' speedups fall into two groups, near %.3g and %.3g",
                                 modes->low, modes->high));
}

}  // namespace

std::vector<v1::Warning> SampleWarnings(std::span<const v1::PairSamples> pairs) {
  for (const auto guard : {DriftWarning, BimodalWarning}) {
    if (const std::optional<v1::Warning> warning = guard(pairs)) return {*warning};
  }
  return {};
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
