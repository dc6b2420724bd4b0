// Fits levels and lines to a series, under a loss that spikes cannot sway.

#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "core/history/series_noise.h"

namespace tandem {

// A point further off than so many standard deviations is an outlier, however far off it is.
inline constexpr double kOutlier = 3;

inline double Loss(double residual, double noise) {
  const double deviations = residual / noise;
  return std::min(deviations * deviations, kOutlier * kOutlier);
}

struct NoisySeries {
  std::vector<double> values;
  // The standard deviation of each.
  std::vector<double> noise;
};

// A level or a line through the points from `begin` up to `end`.
struct Piece {
  size_t begin = 0;
  size_t end = 0;
  // At `begin`.
  double level = 0;
  double slope = 0;
  double loss = 0;

  size_t size() const { return end - begin; }
  double At(size_t index) const {
    return level + slope * (static_cast<double>(index) - static_cast<double>(begin));
  }
};

Piece FitLevel(const NoisySeries& series, size_t begin, size_t end);
Piece FitLine(const NoisySeries& series, size_t begin, size_t end);

// The levels with the least sum of loss and a `penalty` for each.
std::vector<Piece> Partition(const NoisySeries& series, double penalty);

// The values, with those of the rarer mode moved onto the other.
std::vector<double> FoldModes(std::span<const double> values, const TwoModes& modes);

}  // namespace tandem
