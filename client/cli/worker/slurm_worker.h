// The Slurm job that runs one worker.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/connection/credential_flags.h"

namespace tandem {

struct SlurmWorkerFlags {
  std::string server;
  std::string worker_server;
  CredentialFlags credentials;
  std::string device;
  std::vector<std::string> pythons;
  std::string provision;
  uint32_t idle_seconds = 60;
  uint32_t grace_seconds = 0;
  std::string program;
  std::vector<std::string> setup;
  std::vector<std::string> sbatch_arguments;
  std::vector<std::string> worker_arguments;
  std::string job_name;
  std::string log_folder;
};

struct SlurmWorker {
  static absl::StatusOr<SlurmWorker> Describe(const SlurmWorkerFlags& flags);

  // As GetDemandRequest has them.
  std::string device;
  std::vector<std::string> environments;
  bool builds_commits = false;
  // The same for the same coordinator, device and environments, unless the user chose one.
  std::string job_name;
  // Beside the workers' logs.
  std::filesystem::path script_file;
  std::string script;
  std::vector<std::string> sbatch_command;
};

}  // namespace tandem
