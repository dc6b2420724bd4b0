// The keeper is a small process between the worker and each fork server or build. It adopts every
// orphan below it, so nothing that a model starts can leave its tree, even by setsid. It kills that
// whole tree when its lifeline closes, which happens however the worker dies.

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

// The keeper's main function. The arguments are a user or "", and then the program to keep.
int RunKeeper(const std::vector<std::string>& arguments);

// A program and all that it starts, which end with this object.
class KeptProcess {
 public:
  // `options.fds` must be exactly standard output, standard error and descriptor 3. The program
  // runs as `user`, unless that is empty; its keeper does not.
  static absl::StatusOr<KeptProcess> Start(SpawnOptions options, const std::string& user = "");

  KeptProcess(KeptProcess&&) = default;
  KeptProcess& operator=(KeptProcess&&) = delete;
  ~KeptProcess();

  // The root of the tree.
  pid_t keeper() const { return keeper_; }

  // The program's wait status, once it and all that it started have ended. It is told only once.
  std::optional<int> ProgramStatus() const;

 private:
  KeptProcess(pid_t keeper, Fd lifeline) : keeper_(keeper), lifeline_(std::move(lifeline)) {}

  pid_t keeper_;
  Fd lifeline_;
};

}  // namespace tandem
