// Runs and restarts one worker process for each device, for `tandem worker --all-devices`.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "worker/daemon/worker.h"

namespace tandem {

struct AllDevices {
  // The flags that every worker gets.
  std::vector<std::string> flags;
  // Each worker's name and state folder are made from these, unless they are empty.
  std::string name;
  std::string state_folder;
};

// Runs a worker for each GPU, or else one for the CPU, until all have ended. A worker that dies is
// replaced. A worker that is refused at start-up is not replaced, and makes this call fail.
absl::Status RunAllDevices(const AllDevices& options, const WorkerStop& stop);

}  // namespace tandem
