// Tells a flake, a bad worker and a real failure apart, from several runs of one job.
// docs/on-call.md has the rules.

#pragma once

#include <vector>

#include "core/worker_health/bad_worker.h"
#include "tandem/v1/on_call.pb.h"

namespace tandem {

// Returns the runs on the models of device on which the job failed. A pass on another model, which
// may have more memory, says nothing about those failures.
std::vector<JobRun> RunsOnFailingDevices(std::vector<JobRun> runs);

// Returns the verdict of `tandem rerun`. `other_jobs` is as for WorkerToBlame.
v1::JobVerdict VerdictOfRuns(const std::vector<JobRun>& runs, const WorkerRecord& other_jobs);

// Returns the counts and the pattern of a row of `tandem flaky`. `runs` has passes and failures.
v1::FlakySeries SummarizeFlakyRuns(const std::vector<JobRun>& runs, const WorkerRecord& other_jobs);

}  // namespace tandem
