#include "core/timing/warm_up.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <vector>

#include "core/timing/statistics.h"

namespace tandem {
namespace {

double MedianOf(std::span<const double> values) { return Median({values.begin(), values.end()}); }

// Counts the calls at every `period` from `first`. Returns 0 if any such call is not a stall.
size_t CountRegularStalls(std::span<const double> seconds, double threshold, size_t first,
                          size_t period) {
  size_t count = 0;
  for (size_t call = first % period; call < seconds.size(); call += period) {
    if (seconds[call] <= threshold) return 0;
    count += std::isnan(seconds[call]) ? 0 : 1;
  }
  return count;
}

}  // namespace

size_t SettledFrom(std::span<const double> seconds, double min_change) {
  constexpr size_t kMinToJudge = 6;
  constexpr size_t kBlocks = 8;
  // The unit is the standard error of a mean. A median's standard error is a quarter larger.
  constexpr double kBeyondNoise = 5;
  if (seconds.size() < kMinToJudge) return 0;
  std::vector<double> logs(seconds.size());
  std::ranges::transform(seconds, logs.begin(), [](double value) { return std::log(value); });
  // Steps between neighbours show the noise without the trend.
  std::vector<double> steps(logs.size() - 1);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = logs[i + 1] - logs[i];
  const double noise = RobustDeviation(steps) / std::numbers::sqrt2;

  const size_t tail = logs.size() / 3;
  const size_t block = std::max<size_t>(logs.size() / kBlocks, 1);
  const double level = MedianOf(std::span(logs).last(tail));
  const double limit = std::max(
      min_change, kBeyondNoise * noise *
                      std::sqrt(1 / static_cast<double>(block) + 1 / static_cast<double>(tail)));
  // Only a difference that lasts from the first call is warm-up. A later one is a disturbance.
  size_t start = 0;
  while (start + block <= logs.size() - tail &&
         std::abs(MedianOf(std::span(logs).subspan(start, block)) - level) > limit) {
    ++start;
  }
  // The end of a ramp is within the limit, so the margin grows with the ramp's length.
  return start == 0 ? 0 : std::min(start + block / 2 + start / 4, logs.size());
}

Stalls FindStalls(std::span<const double> seconds) {
  // Shorter stalls matter only if they are frequent, and then every pair sees many of them.
  constexpr double kMinStallSeconds = 0.001;
  constexpr size_t kMinToRepeat = 3;
  std::vector<double> known;
  std::ranges::copy_if(seconds, std::back_inserter(known), [](double s) { return !std::isnan(s); });
  if (known.empty()) return {};
  const double usual = Median(known);
  const double threshold = usual + std::max(usual, kMinStallSeconds);
  std::vector<size_t> stalls;
  double excess = 0;
  for (size_t call = 0; call < seconds.size(); ++call) {
    if (!(seconds[call] > threshold)) continue;
    stalls.push_back(call);
    excess += seconds[call] - usual;
  }
  Stalls found{.share = excess / (Mean(known) * static_cast<double>(known.size())),
               .count = stalls.size()};
  // Another program may have caused any single stall, so try each stall as the pattern's start.
  size_t best = kMinToRepeat - 1;
  for (size_t period = 2; period <= seconds.size() / 2; ++period) {
    for (const size_t first : stalls) {
      if (const size_t count = CountRegularStalls(seconds, threshold, first, period);
          count > best) {
        best = count;
        found.period = period;
      }
    }
  }
  return found;
}

}  // namespace tandem
