// Finds a worker's Python environments, and starts their fork servers.

#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "base/process.h"
#include "tandem/v1/job.pb.h"
#include "worker/device/local_device.h"
#include "worker/process/fork_server.h"
#include "worker/process/job_variables.h"

namespace tandem {

// Returns the Python runner's files. The worker supplies them so that nothing is installed where
// jobs run.
std::span<const EmbeddedFile> RunnerFiles();

// Interpreters by the name of their environment.
using Interpreters = std::map<std::string, std::filesystem::path>;

// Identifies a fork server. PyTorch and OpenMP read variables on import, so these are in the key.
struct ServerKey {
  std::string environment;
  bool tuning = false;
  // The variables from the batch's overrides.
  std::map<std::string, std::string> variables;
  // The interpreter of a commit's build. If set, it replaces the environment's interpreter.
  std::filesystem::path built_python;

  auto operator<=>(const ServerKey&) const = default;
};

// The variables and the user with which a worker starts its jobs' processes.
struct ProcessSettings {
  // Changes to the worker's own variables. A job's overrides take precedence over these changes.
  EnvChanges inherited = WithoutOurCredentials();
  // The variables that restrict a job to the worker's device. A job cannot override them.
  EnvChanges device;
  // Empty means the worker's own user.
  std::string user;
};

// A worker's Python environments, and their fork servers.
class Environments {
 public:
  static absl::StatusOr<Environments> Create(Interpreters interpreters,
                                             ProcessSettings process_settings,
                                             const std::filesystem::path& cache_folder);

  // Returns the shared server for `key`, and starts it if it is missing or dead. Only the latest
  // few servers of builds are kept.
  absl::StatusOr<std::shared_ptr<ForkServer>> Server(const ServerKey& key,
                                                     const std::stop_token& stop);

  // Starts a server that is not shared.
  absl::StatusOr<std::shared_ptr<ForkServer>> StartServer(const ServerKey& key,
                                                          const std::stop_token& stop) const;

  // Fails unless the environment has a PyTorch that can use the device.
  absl::StatusOr<v1::PackageList> Check(const std::string& name, const LocalDevice& device,
                                        const std::stop_token& stop);
  // Returns what the user can do after Check has failed.
  std::string SuggestFix(const std::string& name, const LocalDevice& device) const;

  // Runs a module of the Python runner as a program, and returns its output.
  absl::StatusOr<std::string> RunModule(const std::string& name, const std::string& module,
                                        const std::string& argument) const;

  // Returns the path of a native runner that suits the environment's PyTorch. With `build`,
  // compiles a missing runner, and the compiler's errors go to standard error.
  absl::StatusOr<std::string> NativeRunner(const std::string& name, bool build,
                                           const std::stop_token& stop) const;

  // Returns a digest of the server's interpreter, its PyTorch and the runner.
  std::string CacheKey(const ForkServer& server) const;

  std::filesystem::path ToolchainCache(const ForkServer& server) const;

  // Returns whether the server has a checked environment's PyTorch, as a user's build often does.
  bool HasKnownPyTorch(const ForkServer& server) const;

 private:
  Environments() = default;

  void MakeRoomForBuild(const ServerKey& key);
  absl::Status TryGpu(const std::string& name, const ForkServer& server, const LocalDevice& gpu,
                      const std::stop_token& stop) const;
  absl::StatusOr<std::filesystem::path> InterpreterOf(const std::string& name) const;
  EnvChanges VariablesFor(const ServerKey& key, const std::filesystem::path& python) const;

  Interpreters interpreters_;
  ProcessSettings process_settings_;
  std::filesystem::path cache_folder_;
  std::filesystem::path runner_folder_;
  std::map<ServerKey, std::shared_ptr<ForkServer>> servers_;
  // The most recently used key is last.
  std::deque<ServerKey> build_keys_;
  std::set<std::string> known_pytorches_;
};

}  // namespace tandem
