// Starting other programs, and facts about this one.

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// Changes to the environment; no value removes the variable.
using EnvChanges = std::map<std::string, std::optional<std::string>>;

struct SpawnOptions {
  // No shell is involved. A program without a slash is looked for on PATH.
  std::vector<std::string> argv;
  EnvChanges env;
  // The child's descriptor i + 1 is our fds[i]. Standard input is always /dev/null.
  std::vector<int> fds;
};

// The child gets its own session, so that a terminal's Ctrl-C reaches us alone and we choose the
// order in which things stop.
absl::StatusOr<pid_t> Spawn(const SpawnOptions& options);

// Returns the wait status, or nothing if the child still runs after the timeout.
std::optional<int> WaitForExit(pid_t pid, absl::Duration timeout);

// Such as "exited with status 3" or "was killed by SIGSEGV (Segmentation fault)".
std::string DescribeExit(int wait_status);

// The standard output of a program that must succeed within the timeout. Unless `quiet`, its
// standard error is ours.
absl::StatusOr<std::string> CaptureOutput(const std::vector<std::string>& argv,
                                          absl::Duration timeout = absl::Seconds(30),
                                          const EnvChanges& env = {}, bool quiet = true);

// The absolute path of a program, with symbolic links left alone: virtual environments need that.
absl::StatusOr<std::filesystem::path> FindProgram(const std::string& name);

// Starts this very binary, even if a rebuild has since replaced its file.
inline constexpr const char* kThisProgram = "/proc/self/exe";

// Empty if unset.
std::string GetEnv(const char* name);
std::string HostName();

}  // namespace tandem
