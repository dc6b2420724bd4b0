// Bounds the time that a candidate reports by what the worker itself saw of it.

#pragma once

#include <string>
#include <vector>

namespace tandem {

// What one side used during its timed samples, over all pairs.
struct TimeUsed {
  // For each sample: how long the worker let the subject run, beyond the time of its calls.
  std::vector<double> unclaimed_seconds;
  double claimed_seconds = 0;
  // On all threads.
  double cpu_seconds = 0;
};

struct ExtraTime {
  // Multiplies the candidate's times.
  double factor = 1;
  // Empty if the factor is 1.
  std::string reason;
};

// Both sides do the same between their calls, so a candidate that takes far longer there has put
// off some of its work, or has a wrong clock.
ExtraTime TimeOutsideCalls(const TimeUsed& baseline, const TimeUsed& candidate);

// For a candidate that keeps more cores busy than the job's `threads`, and than the baseline does.
ExtraTime TimeOnOtherThreads(const TimeUsed& baseline, const TimeUsed& candidate, double threads);

}  // namespace tandem
