// Compares runs of the same job: their sources, their baselines and their failures.

#pragma once

#include "core/job/job_identity.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns whether the two candidates run the same files in the same build.
bool SameSources(const v1::JobSpec& one, const v1::JobSpec& other);

// Returns whether the two jobs measure their speedups against the same baseline.
bool SameBaseline(const v1::JobSpec& one, const v1::JobSpec& other);

// Returns whether `run` measures everything that `job` would. The two must be the same job.
bool MeasuresAllOf(const v1::JobSpec& run, const v1::JobSpec& job);

// Returns whether the job's two sides are one backend in two builds.
bool IsPairedRun(const v1::JobSpec& spec);

// Returns whether the run failed, other than through the service or a baseline in another build.
bool IsOwnFailure(const v1::Job& run);

// Compares two failures, ignoring numbers, addresses and folders, which differ from run to run.
bool SameFailure(const v1::Result& one, const v1::Result& other);

}  // namespace tandem
