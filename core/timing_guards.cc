#include "core/timing_guards.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/speedup.h"
#include "core/statistics.h"
#include "core/vocabulary.h"

namespace tandem {
namespace {

// How much slower a pair's last third is than its first, if that is large and not just scatter.
std::optional<double> Drift(std::span<const v1::PairSamples> pairs, Side side) {
  constexpr double kMinChange = 0.1;
  constexpr double kMinStandardErrors = 4;
  constexpr size_t kMinComparisons = 4;
  std::vector<double> changes;
  for (const v1::PairSamples& pair : pairs) {
    const std::vector<double> seconds = SecondsOf(pair, side);
    const size_t third = seconds.size() / 3;
    for (size_t i = 0; i < third; ++i) {
      changes.push_back(std::log(seconds[seconds.size() - third + i] / seconds[i]));
    }
  }
  if (changes.size() < kMinComparisons) return std::nullopt;
  const double change = Median(changes);
  const double standard_error = RobustDeviation(changes) / std::sqrt(changes.size());
  if (std::abs(change) < std::max(kMinChange, kMinStandardErrors * standard_error)) {
    return std::nullopt;
  }
  return std::expm1(change);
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
  std::vector<v1::Warning> warnings;
  for (const Side side : {Side::kBaseline, Side::kCandidate}) {
    const std::string_view name = NameOf(side);
    if (const std::optional<double> drift = Drift(pairs, side)) {
      warnings.push_back(MakeWarning(
          "drift", absl::StrFormat("the %s's time changed by %+.0f%% while it was being timed",
                                   name, *drift * 100)));
    } else if (const std::optional<Modes> modes = TwoModes(pairs, side)) {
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
