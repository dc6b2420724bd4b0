// Bisects a single job of a plan, either for a failure or for a slowdown.

#pragma once

#include <cstdint>
#include <vector>

#include "core/bisection/progress.h"

namespace tandem::bisection {

// One job of a plan, with either its paired steps or its unpaired steps.
struct BisectedJob {
  const v1::BisectionPlan* plan = nullptr;
  uint32_t index = 0;
  // If true, the job runs at one commit against its own baseline, not against another commit.
  bool unpaired = false;
  std::vector<const v1::BisectionStep*> steps;

  uint32_t bad_commit() const { return plan->commits_size() - 1; }
  bool IsOutOfRuns() const { return steps.size() >= plan->max_runs(); }
};

// Looks for the first commit that fails as the bad commit does. The rarer the failure, the more
// passes a commit needs to count as good. Gives up if the bad commit passes its first `tries` runs.
Progress BisectFailure(const BisectedJob& job, uint32_t tries);

// Times commits against the good commit, and follows the half that has more of the slowdown.
Progress BisectSlowdown(const BisectedJob& job);

}  // namespace tandem::bisection
