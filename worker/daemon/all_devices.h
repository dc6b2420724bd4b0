// `tandem worker --all-devices`.

#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "worker/daemon/worker.h"

namespace tandem {

struct AllDevices {
  // For every worker.
  std::vector<std::string> flags;
  // Each worker's name and state folder are made from these, unless they are empty.
  std::string name;
  std::string state_folder;
};

// Runs a worker for each GPU, or else one for the CPU, until all have ended. One that dies is
// replaced, but not one that is refused: that makes the outcome a failure.
absl::Status RunAllDevices(const AllDevices& options, const WorkerStop& stop);

}  // namespace tandem
