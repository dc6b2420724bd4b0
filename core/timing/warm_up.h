// Analyses a side's first calls: where their times settle, and whether they stall periodically.

#pragma once

#include <cstddef>
#include <span>

namespace tandem {

// Returns the index from which the times stay at the level of their last third. Ignores changes
// within the noise or below `min_change`, a share of that level. If the times are still changing,
// the index is past the middle.
size_t SettledFrom(std::span<const double> seconds, double min_change);

struct Stalls {
  // The share of the total time that stalls added.
  double share = 0;
  size_t count = 0;
  // The number of calls from each stall to the next, or 0 if they are not regular.
  size_t period = 0;
};

// Takes the times of consecutive calls. A NaN marks a call whose time is unreliable.
Stalls FindStalls(std::span<const double> seconds);

}  // namespace tandem
