#pragma once

#include <optional>
#include <string>

#include "server/scheduling/job_queue.h"
#include "server/scheduling/leases.h"

namespace tandem {

// What a forecast rests on.
struct ForecastInput {
  const JobQueue& queue;
  const Leases& leases;
  JobQueue::Workers workers;
  // The length of a job that has never run.
  double typical_seconds;
  absl::Duration now;
};

// Until the batch's last job should end, if nothing more is submitted. Empty if it has ended, or if
// one of its jobs has no worker.
std::optional<absl::Duration> TimeToFinish(const std::string& batch_id,
                                           const ForecastInput& outlook);

}  // namespace tandem
