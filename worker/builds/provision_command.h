#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/process.h"
#include "worker/daemon/attempt_feed.h"

namespace tandem {

// The program that a build must leave in its folder.
inline constexpr std::string_view kBuildInterpreter = "bin/python";

// Runs the operator's --provision command, which builds a commit.
class ProvisionCommand {
 public:
  struct Options {
    absl::Duration timeout = absl::Hours(4);
    EnvChanges env;
    // Empty means the worker's own user.
    std::string user;
  };

  // Parses a program and its first arguments, quoted as for a shell. No shell runs the command.
  static absl::StatusOr<ProvisionCommand> Parse(const std::string& text);

  // Returns a digest of the command's words and of the contents of any scripts among them.
  std::string Identity() const;

  // Builds the commit, logs to `feed` and leaves no process behind. A failure is a JobError with
  // the end of the output, of the kind BUILD, or INFRA if the host was to blame.
  absl::Status Run(const std::string& commit, const std::filesystem::path& folder,
                   const Options& options, AttemptFeed& feed, const std::stop_token& stop) const;

 private:
  ProvisionCommand() = default;

  std::vector<std::string> words_;
};

}  // namespace tandem
