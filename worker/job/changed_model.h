// Two commits whose outputs differ are still timed. docs/builds.md has the rules.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct JobOutcome {
  absl::Status status;
  v1::Result result;
};

// Runs the job. If its sides are two commits and fail the comparison of their outputs, it goes on:
// sides that have other parameters or another structure of outputs are each checked against their
// own eager mode, and the two are then timed without a comparison.
JobOutcome MeasureAllowingForChange(const v1::JobSpec& job,
                                    absl::FunctionRef<JobOutcome(const v1::JobSpec&)> run);

// Whether a failed job has a speedup that holds all the same.
bool IsTimedDespiteItsOutputs(const v1::JobSpec& job, const v1::Result& result);

}  // namespace tandem
