// The flags of every command that starts workers.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "worker/process/environments.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

struct HostFlags {
  // Each is NAME=PATH.
  std::vector<std::string> pythons;
  // The command that builds a commit; empty for none.
  std::string provision;
  std::string build_cache_folder;
  std::optional<double> build_cache_gb;
  std::optional<double> build_timeout_seconds;

  void AddTo(CLI::App& parser);
  // For a command that runs no job.
  void AddPythonTo(CLI::App& parser);

  // The same flags, for a worker that we start.
  std::vector<std::string> AsArguments() const;

  // Only those that the flags name.
  absl::StatusOr<Interpreters> NamedInterpreters() const;
  // With a default one too, if they name none and one can be found.
  absl::StatusOr<Interpreters> AllInterpreters() const;

  // Tells a request of the gate's service what the workers that we start can run.
  template <typename Request>
  absl::Status DescribeWorkers(Request& request) const {
    request.set_caller_builds(!provision.empty());
    ABSL_ASSIGN_OR_RETURN(const Interpreters interpreters, AllInterpreters());
    for (const auto& [name, path] : interpreters) request.add_caller_environments(name);
    return absl::OkStatus();
  }
};

// The paths of --python by their names, as they were typed.
absl::StatusOr<std::map<std::string, std::string>> ParsePythons(
    const std::vector<std::string>& pythons);

std::filesystem::path WorkerCacheFolder();

}  // namespace tandem
