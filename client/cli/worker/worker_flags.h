// The flags of `tandem worker`.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/admin/daemon_log.h"
#include "client/cli/connection/credential_flags.h"
#include "client/cli/worker/host_flags.h"
#include "worker/daemon/worker.h"

namespace tandem {

struct WorkerFlags {
  std::string server;
  std::string device;
  bool all_devices = false;
  std::string name;
  std::string host_name;
  std::string state_folder;
  std::string cores;
  std::optional<uint32_t> memory_limit_mb;
  std::optional<double> exit_when_idle_seconds;
  double grace_seconds = 0;
  // Empty, "auto" or a number.
  std::string lock_clocks;
  std::vector<std::string> passed_variables;
  std::string run_as;
  HostFlags host;
  CredentialFlags credentials;
  DaemonLog log;
  std::string batch_id;
  pid_t parent = 0;
  // It has no --cores, and keeps to its GPU's share of the host's cores.
  bool on_default_share = false;

  void AddTo(CLI::App& parser);
  // Finds the device and the interpreters, but claims nothing.
  absl::StatusOr<WorkerOptions> Read() const;

  // An embedded command started it, to run the user's own batch.
  bool embedded() const { return !batch_id.empty(); }
};

}  // namespace tandem
