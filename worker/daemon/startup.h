// Starts a worker: finds and locks its device, opens its state folder, and then takes jobs.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/rpc.h"
#include "worker/daemon/host_options.h"

namespace tandem {

// The settings of `tandem worker`, as the user gave them. `tandem worker --help` describes each.
struct WorkerConfig {
  std::string server;
  // Reads the token and the keys. It is called only once jobs cannot read the worker's memory.
  std::function<absl::StatusOr<Credentials>()> read_credentials;
  std::string device;
  bool all_devices = false;
  std::string name;
  std::string host_name;
  std::string state_folder;
  std::string cores;
  std::optional<uint32_t> memory_limit_mb;
  std::optional<double> exit_when_idle_seconds;
  double grace_seconds = 0;
  // Empty, "auto" or a number of megahertz.
  std::string lock_clocks;
  std::vector<std::string> passed_variables;
  std::string run_as;
  HostOptions host;
  std::string batch_id;
  // If set, the worker stops when this process ends.
  pid_t parent = 0;
  // Set during start-up if a worker without --cores has taken its GPU's share of the cores.
  bool on_default_share = false;

  // Returns whether an embedded command started this worker, to run the user's own batch.
  bool embedded() const { return !batch_id.empty(); }
};

// Runs until `signal` fires and the grace period ends, or until the worker has been idle too long.
// With `all_devices`, it starts a worker process for each device, and passes `shared_arguments`.
absl::Status RunWorkerDaemon(const WorkerConfig& config,
                             const std::vector<std::string>& shared_arguments,
                             const std::stop_token& signal);

}  // namespace tandem
