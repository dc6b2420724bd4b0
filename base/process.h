// Runs other programs, and gives facts about this process.

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// Changes to the environment. A value of nullopt removes the variable.
using EnvChanges = std::map<std::string, std::optional<std::string>>;

struct SpawnOptions {
  // No shell is involved. A program without a slash is looked for on PATH.
  std::vector<std::string> argv;
  EnvChanges env;
  // The child's descriptor i + 1 is our fds[i]. Standard input is always /dev/null.
  std::vector<int> fds;
};

// Starts a child in its own session, so that a terminal's Ctrl-C reaches only this process, which
// then chooses the order in which its children stop.
absl::StatusOr<pid_t> Spawn(const SpawnOptions& options);

// Returns the wait status, or nothing if the child still runs after the timeout.
std::optional<int> WaitForExit(pid_t pid, absl::Duration timeout);

// Returns text such as "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)".
std::string DescribeExit(int wait_status);

// Returns the standard output of a program, which must succeed within the timeout. The program's
// standard error is discarded if `quiet`, and goes to our standard error otherwise.
absl::StatusOr<std::string> CaptureOutput(const std::vector<std::string>& argv,
                                          absl::Duration timeout = absl::Seconds(30),
                                          const EnvChanges& env = {}, bool quiet = true);

struct EndedProgram {
  // 0 means success. DescribeExit explains any value.
  int wait_status = 0;
  std::string output;
  std::string errors;
};

// Runs a program and collects both of its output streams. Kills the program's process group at the
// timeout (DEADLINE_EXCEEDED) or once `cancelled` returns true (CANCELLED).
absl::StatusOr<EndedProgram> RunProgram(
    const std::vector<std::string>& argv, const EnvChanges& env, absl::Duration timeout,
    absl::FunctionRef<bool()> cancelled = [] { return false; });

// Returns a program's absolute path. Symbolic links are kept, as virtual environments need them.
absl::StatusOr<std::filesystem::path> FindProgram(const std::string& name);

// This path starts the running binary, even if a rebuild has since replaced its file.
inline constexpr const char* kThisProgram = "/proc/self/exe";

// Returns an environment variable's value, or "" if the variable is unset.
std::string GetEnv(const char* name);
std::string HostName();

// tandem's exit statuses.
enum class Exit { kSuccess = 0, kJobFailed = 1, kBadInput = 2, kServiceFailed = 3 };

// Returns whether a worker process exited because it cannot run jobs, so a restart would not help.
bool WasRefused(int wait_status);

// Returns tandem's version, such as "0.5.0".
std::string_view Version();

}  // namespace tandem
