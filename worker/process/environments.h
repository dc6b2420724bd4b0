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

// The Python runner, which the worker supplies so that nothing is installed where jobs run.
std::span<const EmbeddedFile> RunnerFiles();

// Interpreters by the name of their environment.
using Interpreters = std::map<std::string, std::filesystem::path>;

// PyTorch and OpenMP read their variables on import, so each of these has a fork server of its own.
struct ServerKind {
  std::string environment;
  bool tuning = false;
  // From overrides.
  std::map<std::string, std::string> variables;
  // The interpreter of a commit's build, which then stands in for the environment's.
  std::filesystem::path built_python;

  auto operator<=>(const ServerKind&) const = default;
};

// What a worker's subprocesses start with.
struct Confinement {
  // Changes to the worker's own variables, which a job's overrides may change again ...
  EnvChanges inherited = WithoutOurCredentials();
  // ... and those that they may not, as these keep it to the worker's device.
  EnvChanges device;
  // Empty for the worker's own.
  std::string user;
};

// A worker's Python environments, and their fork servers.
class Environments {
 public:
  static absl::StatusOr<Environments> Create(Interpreters interpreters, Confinement confinement,
                                             const std::filesystem::path& cache_folder);

  // Starts the server, or a new one if the last has died. Of those for builds, only the latest few
  // are kept.
  absl::StatusOr<std::shared_ptr<ForkServer>> Server(const ServerKind& kind,
                                                     const std::stop_token& stop);

  // A server that nobody else uses.
  absl::StatusOr<std::shared_ptr<ForkServer>> StartServer(const ServerKind& kind,
                                                          const std::stop_token& stop) const;

  // Fails unless the environment has a PyTorch that can use the device.
  absl::StatusOr<v1::PackageList> Check(const std::string& name, const LocalDevice& device,
                                        const std::stop_token& stop);
  // What the user can do after Check has failed.
  std::string Remedy(const std::string& name, const LocalDevice& device) const;

  // What a module of the runner prints, when it is run as a program.
  absl::StatusOr<std::string> RunModule(const std::string& name, const std::string& module,
                                        const std::string& argument) const;

  // The path of a native runner that suits the environment's PyTorch. With `build`, it makes one
  // if there is none, and the compiler's errors go to our standard error.
  absl::StatusOr<std::string> NativeRunner(const std::string& name, bool build,
                                           const std::stop_token& stop) const;

  // Changes whenever the server's interpreter, its PyTorch or the runner does.
  std::string CacheKey(const ForkServer& server) const;

  std::filesystem::path ToolchainCache(const ForkServer& server) const;

  // Whether its PyTorch is one of the checked environments', as that of a user's package often is.
  bool HasKnownPyTorch(const ForkServer& server) const;

 private:
  Environments() = default;

  void MakeRoomForBuild(const ServerKind& kind);
  absl::Status TryGpu(const std::string& name, const ForkServer& server, const LocalDevice& gpu,
                      const std::stop_token& stop) const;
  absl::StatusOr<std::filesystem::path> InterpreterOf(const std::string& name) const;
  EnvChanges VariablesFor(const ServerKind& kind, const std::filesystem::path& python) const;

  Interpreters interpreters_;
  Confinement confinement_;
  std::filesystem::path cache_folder_;
  std::filesystem::path runner_folder_;
  std::map<ServerKind, std::shared_ptr<ForkServer>> servers_;
  // The latest last.
  std::deque<ServerKind> built_kinds_;
  std::set<std::string> known_pytorches_;
};

}  // namespace tandem
