// Checks the times that a candidate reports against the worker's own clocks.

#pragma once

#include <string>
#include <vector>

namespace tandem {

// The time that one side used during its timed samples, over all pairs.
struct TimeUsed {
  // For each sample: how long the worker let the subject run, beyond the time of its calls.
  std::vector<double> unclaimed_seconds;
  double claimed_seconds = 0;
  // Summed over all threads.
  double cpu_seconds = 0;
};

struct ExtraTime {
  // Multiplies the candidate's times.
  double factor = 1;
  // Empty if the factor is 1.
  std::string reason;
};

// Both sides do the same work between calls. A candidate that takes far longer there has deferred
// some of its work, or has a wrong clock.
ExtraTime TimeOutsideCalls(const TimeUsed& baseline, const TimeUsed& candidate);

// Charges a candidate that keeps more cores busy than both the job's `threads` and the baseline.
ExtraTime TimeOnOtherThreads(const TimeUsed& baseline, const TimeUsed& candidate, double threads);

}  // namespace tandem
