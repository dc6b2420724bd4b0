// The worker's main loop, which speaks the worker protocol with the coordinator.

#pragma once

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/rpc.h"
#include "worker/daemon/state_folder.h"
#include "worker/daemon/worker.h"
#include "worker/job/job_run.h"

namespace tandem {

// Asks for a lease, runs the job while renewing the lease, delivers the result, and repeats.
absl::Status TakeJobs(const Endpoint& coordinator, const JobResources& resources,
                      const StateFolder& state, absl::Duration exit_when_idle,
                      const WorkerStop& stop);

}  // namespace tandem
