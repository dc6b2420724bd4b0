// Finds the steps and the slow drifts in a series, with nothing to tune. docs/history.md has the
// method.

#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tandem {

struct ChangePoint {
  enum class Kind { kStep, kDrift };

  Kind kind = Kind::kStep;
  // The first point that changed.
  size_t index = 0;
  // For a drift, the last point that it covers. For a step, `index`.
  size_t last_index = 0;
  // The level on each side.
  double before = 0;
  double after = 0;
  // The standard deviation of one point, in the units of the values. 0 in an exact series.
  double noise = 0;
};

// `values` has one for each commit, oldest first: the median where there are repeats. One that is
// not finite is a gap. The changes come in order of index.
//
// A step needs two points after it in an exact series and a few in a noisy one, and later points
// may move it by a place or two.
std::vector<ChangePoint> FindChangePoints(std::span<const double> values);

}  // namespace tandem
