#include "core/history/series_noise.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <optional>
#include <span>
#include <vector>

namespace tandem {
namespace {

// A difference beyond this many standard deviations is a jump.
constexpr double kJump = 3;
// The median of the absolute value of a standard normal variable.
constexpr double kNormalMedian = 0.6745;

// Returns the absolute differences, scaled to have the variance of a single point.
std::vector<double> Differences(std::span<const double> values, size_t lag) {
  std::vector<double> differences;
  differences.reserve(values.size());
  for (size_t i = lag; i < values.size(); ++i) {
    differences.push_back(std::abs(values[i] - values[i - lag]) / std::numbers::sqrt2);
  }
  return differences;
}

double Nth(std::vector<double>& values, size_t n) {
  std::ranges::nth_element(values, values.begin() + static_cast<ptrdiff_t>(n));
  return values[n];
}

// Returns the root mean square of the differences that are not jumps, iterating from `guess`.
double SpreadWithoutJumps(std::span<const double> differences, double guess) {
  constexpr double kVarianceKept = 0.973;
  for (int round = 0; round < 4; ++round) {
    double sum = 0;
    double count = 0;
    for (const double difference : differences) {
      if (difference > kJump * guess) continue;
      sum += difference * difference;
      ++count;
    }
    guess = std::sqrt(sum / std::max(count, 1.0) / kVarianceKept);
  }
  return std::max(guess, kNoNoise);
}

// Counts the points that are above both neighbours or below both. A step makes no such point.
size_t CountLocalExtrema(std::span<const double> values) {
  size_t count = 0;
  for (size_t i = 2; i < values.size(); ++i) {
    if ((values[i - 1] - values[i - 2]) * (values[i - 1] - values[i]) > 0) ++count;
  }
  return count;
}

double Noise(std::span<const double> values, size_t lag, Jumps jumps) {
  std::vector<double> differences = Differences(values, lag);
  if (differences.empty()) return kNoNoise;
  double guess = Nth(differences, (differences.size() - 1) / 2) / kNormalMedian;
  if (jumps == Jumps::kIncluded) guess = Nth(differences, differences.size() * 9 / 10);
  const auto ties = static_cast<size_t>(std::ranges::count(differences, 0.0));
  if (4 * ties > differences.size() &&
      CountLocalExtrema(values) >= std::max<size_t>(3, values.size() / 10)) {
    // Coarsely rounded values mostly tie, and their noise is in the few that do not.
    const double quantum =
        Nth(differences, std::min(ties + (differences.size() - ties) / 4, differences.size() - 1));
    return std::max(SpreadWithoutJumps(differences, std::max(guess, quantum)), quantum / 2);
  }
  return SpreadWithoutJumps(differences, guess);
}

}  // namespace

std::vector<double> LocalNoise(std::span<const double> values, Jumps jumps) {
  constexpr size_t kBlock = 20;
  const size_t width = std::min<size_t>(100, values.size());
  std::vector<double> noise;
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const size_t centre = std::max(first + kBlock / 2, width / 2);
    const size_t start = std::min(centre - width / 2, values.size() - width);
    noise.resize(std::min(first + kBlock, values.size()),
                 Noise(values.subspan(start, width), 1, jumps));
  }
  return noise;
}

double CorrelationFactor(std::span<const double> values, Jumps jumps) {
  // Under first-order autoregression, neighbours differ less than distant points do.
  const double near = Noise(values, 1, jumps);
  const double far = Noise(values, 4, jumps);
  const double chance = 1 / std::sqrt(static_cast<double>(values.size()));
  const double correlation = 1 - (near * near) / (far * far);
  if (correlation < 2 * chance) return 1;
  const double bounded = std::min(correlation, 0.5);
  return std::sqrt(1 + bounded) / (1 - bounded);
}

std::optional<TwoModes> FindTwoModes(std::span<const double> values) {
  std::vector<double> differences = Differences(values, 1);
  const double large = Nth(differences, differences.size() * 9 / 10);
  std::vector<double> jumps;
  std::vector<double> rest;
  for (const double difference : differences) {
    std::vector<double>& group = difference > large / 2 ? jumps : rest;
    group.push_back(difference);
  }
  if (jumps.size() < std::max<size_t>(6, values.size() / 7)) return std::nullopt;

  // One mode may be much noisier than the other, and the jumps have the noise of both.
  const double jump = UpperMedian(jumps);
  for (double& difference : jumps) difference = std::abs(difference - jump);
  const double noise = std::max(SpreadWithoutJumps(jumps, UpperMedian(jumps) / kNormalMedian),
                                SpreadWithoutJumps(rest, large));
  if (jump < 4.5 * noise) return std::nullopt;
  return TwoModes{.gap = jump * std::numbers::sqrt2, .noise = noise};
}

double UpperMedian(std::vector<double> values) { return Nth(values, values.size() / 2); }

}  // namespace tandem
