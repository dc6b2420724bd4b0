// The flags of every command that starts workers.

#pragma once

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "worker/daemon/host_options.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

struct HostFlags : HostOptions {
  void AddTo(CLI::App& parser);
  // Adds only --python, for a command that runs no job.
  void AddPythonTo(CLI::App& parser);

  // Records in a gate request what this command's own workers can run.
  template <typename Request>
  absl::Status DescribeWorkers(Request& request) const {
    request.set_caller_builds(!provision.empty());
    ABSL_ASSIGN_OR_RETURN(const Interpreters interpreters, AllInterpreters());
    for (const auto& [name, path] : interpreters) request.add_caller_environments(name);
    return absl::OkStatus();
  }
};

}  // namespace tandem
