// When two jobs, or two failures, are the same.

#pragma once

#include "core/job/job_identity.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Whether their candidates run the same files in the same build.
bool SameSources(const v1::JobSpec& one, const v1::JobSpec& other);

// Whether their speedups are over the same thing.
bool SameBaseline(const v1::JobSpec& one, const v1::JobSpec& other);

// Of two that are the same job: whether the first measures all that the second would have.
bool MeasuresAllOf(const v1::JobSpec& run, const v1::JobSpec& job);

// The same backend in two builds.
bool IsPairedRun(const v1::JobSpec& spec);

// It failed, and not because of the service or of a baseline in another build.
bool IsOwnFailure(const v1::Job& run);

// Apart from numbers, addresses and folders, which differ from run to run.
bool SameFailure(const v1::Result& one, const v1::Result& other);

}  // namespace tandem
