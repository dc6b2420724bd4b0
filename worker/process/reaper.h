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

// The first argument that makes this binary act as a reaper.
inline constexpr std::string_view kReaperCommand = "reap-process-tree";

// The reaper's main function. The arguments are a user or "", and then the program to run.
int RunReaper(const std::vector<std::string>& arguments);

// A program that runs under a reaper. The destructor kills the program and all its descendants.
class ReapedProcess {
 public:
  // `options.fds` must be exactly standard output, standard error and descriptor 3. The program
  // runs as `user`, unless that is empty. The reaper stays the worker's user.
  static absl::StatusOr<ReapedProcess> Start(SpawnOptions options, const std::string& user = "");

  ReapedProcess(ReapedProcess&&) = default;
  ReapedProcess& operator=(ReapedProcess&&) = delete;
  ~ReapedProcess();

  // Returns the root of the process tree.
  pid_t reaper() const { return reaper_; }

  // Returns the program's wait status once the whole tree has ended. Only one call gets the status.
  std::optional<int> ProgramStatus() const;

 private:
  ReapedProcess(pid_t reaper, Fd lifeline) : reaper_(reaper), lifeline_(std::move(lifeline)) {}

  pid_t reaper_;
  Fd lifeline_;
};

}  // namespace tandem
