// Estimates a series' noise from the differences between its points. A step spoils only one
// difference, so the steps need not be known.

#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace tandem {

// The noise that is assumed for an exact series, on a scale where the values are about 1.
inline constexpr double kNoNoise = 1e-9;

// Says whether spikes and switches between modes count as noise.
enum class Jumps { kLeftOut, kIncluded };

// Returns, for each point, the standard deviation of the points around it.
std::vector<double> LocalNoise(std::span<const double> values, Jumps jumps);

// Returns the factor, at least 1, by which correlation between neighbours widens a mean's error.
double CorrelationFactor(std::span<const double> values, Jumps jumps);

struct TwoModes {
  double gap = 0;
  // The standard deviation within one mode.
  double noise = 0;
};

// Returns the modes if the series often jumps, and nearly always by the same amount.
std::optional<TwoModes> FindTwoModes(std::span<const double> values);

// Takes linear time.
double UpperMedian(std::vector<double> values);

}  // namespace tandem
