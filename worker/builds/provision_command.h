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

// What a build must leave in its folder.
inline constexpr std::string_view kBuildInterpreter = "bin/python";

// The operator's --provision command.
class ProvisionCommand {
 public:
  struct Setting {
    absl::Duration timeout = absl::Hours(4);
    EnvChanges env;
    // Empty for our own.
    std::string user;
  };

  // A program and its first arguments, quoted as for a shell. No shell ever runs it.
  static absl::StatusOr<ProvisionCommand> Parse(const std::string& text);

  // Changes with the command's words, and with the contents of the scripts among them.
  std::string Identity() const;

  // Its output goes to the feed, and none of its processes is left afterwards. If it fails, that is
  // a JobError of the kind BUILD, with the end of the output; or INFRA, if the host was to blame.
  absl::Status Run(const std::string& commit, const std::filesystem::path& folder,
                   const Setting& setting, AttemptFeed& feed, const std::stop_token& stop) const;

 private:
  ProvisionCommand() = default;

  std::vector<std::string> words_;
};

}  // namespace tandem
