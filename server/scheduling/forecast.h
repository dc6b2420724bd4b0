// Estimates when a batch will finish.

#pragma once

#include <optional>
#include <string>

#include "server/scheduling/job_queue.h"
#include "server/scheduling/leases.h"

namespace tandem {

struct ForecastInput {
  const JobQueue& queue;
  const Leases& leases;
  JobQueue::Workers workers;
  // The assumed duration of a job that has never run.
  double typical_seconds;
  absl::Duration now;
};

// Returns the time until the batch's last job should end, if nothing more is submitted. Returns
// nullopt if the batch has ended, or if no worker can run one of its jobs.
std::optional<absl::Duration> TimeToFinish(const std::string& batch_id, const ForecastInput& input);

}  // namespace tandem
