#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "base/process.h"
#include "worker/fork_server.h"

namespace tandem {

// The Python runner, which the worker supplies so that nothing is installed where jobs run.
std::span<const EmbeddedFile> RunnerFiles();

// Interpreters by the name of their environment.
using Interpreters = std::map<std::string, std::filesystem::path>;

// A worker's Python environments, and their fork servers.
class Environments {
 public:
  // `device_env` confines a process to the worker's device.
  static absl::StatusOr<Environments> Create(Interpreters interpreters, EnvChanges device_env,
                                             const std::filesystem::path& cache_folder);

  // Starts the server, or a new one if the last has died. PyTorch and OpenMP read their variables
  // on import, so tuned and untuned jobs have a server each.
  absl::StatusOr<std::shared_ptr<ForkServer>> Server(const std::string& name, bool tuning,
                                                     const std::stop_token& stop);

  // A server that nobody else uses.
  absl::StatusOr<std::shared_ptr<ForkServer>> StartServer(const std::string& name, bool tuning,
                                                          const std::stop_token& stop) const;

  // Fails unless the environment has a PyTorch for this kind of device.
  absl::Status Check(const std::string& name, const std::string& device_kind,
                     const std::stop_token& stop);

  // Changes whenever the server's PyTorch or the runner does.
  std::string CacheKey(const ForkServer& server) const;

  std::filesystem::path ToolchainCache(const ForkServer& server) const;

 private:
  Environments() = default;

  Interpreters interpreters_;
  EnvChanges device_env_;
  std::filesystem::path cache_folder_;
  std::filesystem::path runner_folder_;
  std::map<std::pair<std::string, bool>, std::shared_ptr<ForkServer>> servers_;
};

}  // namespace tandem
