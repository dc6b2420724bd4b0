// Finds the steps and slow drifts in a series, with no parameters to tune.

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
  // The last point of a drift. For a step, this equals `index`.
  size_t last_index = 0;
  // The levels before and after the change.
  double before = 0;
  double after = 0;
  // The standard deviation of one point, in the units of the values. 0 in an exact series.
  double noise = 0;
};

// Returns the changes, in order of index. `values` has one value for each commit, oldest first, and
// a value that is not finite is a gap.
// A step needs two later points in an exact series, and a few in a noisy series. Further points may
// move the step by a place or two.
std::vector<ChangePoint> FindChangePoints(std::span<const double> values);

}  // namespace tandem
