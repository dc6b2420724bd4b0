// A worker's side of the protocol, once it has been set up.

#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/rpc.h"
#include "worker/daemon/state_folder.h"
#include "worker/daemon/worker.h"
#include "worker/job/job_run.h"

namespace tandem {

// Asks for a lease, runs the job while renewing it, delivers the result, and starts again.
absl::Status TakeJobs(const Endpoint& coordinator, const JobResources& resources,
                      const StateFolder& state, absl::Duration exit_when_idle,
                      const WorkerStop& stop);

}  // namespace tandem
