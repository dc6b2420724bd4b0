// Reads a side's first calls: where their times settle, and whether they stall at regular steps.

#pragma once

#include <cstddef>
#include <span>

namespace tandem {

// The place from which the times stay at the level of their last third. Changes below
// `least_change`, a share of the level, or within the noise do not count. A series that is still
// changing settles after its middle.
size_t SettledFrom(std::span<const double> seconds, double least_change);

struct Stalls {
  // The share of the time that calls took beyond the usual one, in stalls.
  double share = 0;
  size_t count = 0;
  // The number of calls from each stall to the next, or 0 if they are not regular.
  size_t period = 0;
};

// Takes the times of consecutive calls. NaN stands for one whose time says nothing.
Stalls FindStalls(std::span<const double> seconds);

}  // namespace tandem
