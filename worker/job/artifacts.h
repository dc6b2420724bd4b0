#pragma once

#include "tandem/v1/worker.pb.h"
#include "worker/job/job_files.h"

namespace tandem {

// Adds the job's profiles to the request and lists them in its result; for a failed job, also the
// compiler's trace and the code that it generated. What does not fit is left out, with a warning.
void CollectArtifacts(const JobFiles& files, v1::FinishAttemptRequest& finished);

}  // namespace tandem
