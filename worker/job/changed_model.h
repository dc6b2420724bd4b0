// Times two commits even if their outputs differ. docs/builds.md has the rules.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct JobOutcome {
  absl::Status status;
  v1::Result result;
};

// Runs the job. If the sides are two commits whose outputs differ, they are then timed without a
// comparison. If their parameters or output structures differ, each side is first checked against
// its own eager mode.
JobOutcome MeasureAllowingForChange(const v1::JobSpec& job,
                                    absl::FunctionRef<JobOutcome(const v1::JobSpec&)> run);

// Returns whether a failed job's speedup is still valid.
bool IsTimedDespiteItsOutputs(const v1::JobSpec& job, const v1::Result& result);

}  // namespace tandem
