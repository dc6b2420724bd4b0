// Fits levels and lines to a series, under a loss that spikes cannot sway.

#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "core/history/series_noise.h"

namespace tandem {

// A point beyond this many standard deviations is an outlier. All outliers have the same loss.
inline constexpr double kOutlier = 3;

inline double Loss(double residual, double noise) {
  const double deviations = residual / noise;
  return std::min(deviations * deviations, kOutlier * kOutlier);
}

struct NoisySeries {
  std::vector<double> values;
  // The standard deviation of each value.
  std::vector<double> noise;
};

// A level or a line through the points in [`begin`, `end`).
struct Segment {
  size_t begin = 0;
  size_t end = 0;
  // The value at `begin`.
  double level = 0;
  double slope = 0;
  double loss = 0;

  size_t size() const { return end - begin; }
  double At(size_t index) const {
    return level + slope * (static_cast<double>(index) - static_cast<double>(begin));
  }
};

Segment FitLevel(const NoisySeries& series, size_t begin, size_t end);
Segment FitLine(const NoisySeries& series, size_t begin, size_t end);

// Splits the series into the levels that minimise the total loss plus `penalty` for each level.
std::vector<Segment> Partition(const NoisySeries& series, double penalty);

// Returns the values, with the points of the rarer mode shifted onto the commoner mode.
std::vector<double> FoldModes(std::span<const double> values, const TwoModes& modes);

}  // namespace tandem
