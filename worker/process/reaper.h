// The reaper is a small process between the worker and each fork server or build. It adopts every
// orphan below it, so nothing that a model starts can leave its tree, even by setsid. It kills that
// whole tree when its socket to the worker closes, which happens however the worker dies.

#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "base/process.h"

namespace tandem {

// The first argument that makes this binary act as a keeper.
inline constexpr std::string_view kKeeperCommand = "keep-process-tree";

// The reaper's main function. The arguments are a user or "", and then the program to run.
int RunKeeper(const std::vector<std::string>& arguments);

// A program that runs under a reaper. The destructor kills the program and all its descendants.
class KeptProcess {
 public:
  // `options.fds` must be exactly standard output, standard error and descriptor 3. The program
  // runs as `user`, unless that is empty. The reaper stays the worker's user.
  static absl::StatusOr<KeptProcess> Start(SpawnOptions options, const std::string& user = "");

  KeptProcess(KeptProcess&&) = default;
  KeptProcess& operator=(KeptProcess&&) = delete;
  ~KeptProcess();

  // Returns the root of the process tree.
  pid_t keeper() const { return keeper_; }

  // Returns the program's wait status once the whole tree has ended. Only one call gets the status.
  std::optional<int> ProgramStatus() const;

 private:
  KeptProcess(pid_t keeper, Fd lifeline) : keeper_(keeper), lifeline_(std::move(lifeline)) {}

  pid_t keeper_;
  Fd lifeline_;
};

}  // namespace tandem
