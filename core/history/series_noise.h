// How much a series scatters, judged from the differences between its points: a step spoils only
// one of them, so nothing need be known of its steps.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tandem {

// The noise of a series that has none, on a scale where its values are about 1.
inline constexpr double kNoNoise = 1e-9;

enum class Jumps { kLeftOut, kIncluded };

// For each point, the standard deviation of the points around it. Spikes and switches between
// modes are its jumps.
std::vector<double> LocalNoise(std::span<const double> values, Jumps jumps);

// How many times less sure a mean is than if neighbours were independent. At least 1.
double CorrelationFactor(std::span<const double> values, Jumps jumps);

struct TwoModes {
  double gap = 0;
  // Within one mode.
  double noise = 0;
};

// Set if the series often jumps, and nearly always by the same amount.
std::optional<TwoModes> FindTwoModes(std::span<const double> values);

// The upper median, in linear time.
double Middle(std::vector<double> values);

}  // namespace tandem
