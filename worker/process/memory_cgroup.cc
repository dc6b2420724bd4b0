#include "worker/process/memory_cgroup.h"

#include <fcntl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/ids.h"

namespace tandem {
namespace {

constexpr const char* kLeaf = "tandem-workers";

std::string TextOf(const fs::path& file) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(file).value_or("")));
}

// Root can write to any cgroup, so root also needs systemd's mark or a container's top cgroup.
bool IsDelegated(const fs::path& folder, bool is_top) {
  if (access((folder / "cgroup.subtree_control").c_str(), W_OK) != 0) return false;
  return geteuid() != 0 || is_top || getxattr(folder.c_str(), "user.delegate", nullptr, 0) > 0 ||
         getxattr(folder.c_str(), "trusted.delegate", nullptr, 0) > 0;
}

}  // namespace

absl::StatusOr<fs::path> FindDelegatedCgroup(const fs::path& root) {
  fs::path own;
  const std::string memberships = TextOf(root / "proc/self/cgroup");
  for (std::string_view line : absl::StrSplit(memberships, '\n')) {
    if (absl::ConsumePrefix(&line, "0::/")) own = line;
  }
  // A parent worker may have claimed the cgroup already.
  const bool claimed = own.filename() == kLeaf;
  if (claimed) own = own.parent_path();
  fs::path folder = root / "sys/fs/cgroup" / own;
  if (!absl::StrContains(TextOf(folder / "cgroup.controllers"), "memory")) {
    return absl::FailedPreconditionError("this process has no cgroup v2 that controls memory");
  }
  if (!IsDelegated(folder, own.empty())) {
    return absl::FailedPreconditionError("this process's cgroup is not delegated to it");
  }
  if (!claimed && TextOf(folder / "cgroup.procs") != absl::StrCat(getpid())) {
    return absl::FailedPreconditionError("this process shares its cgroup with others");
  }
  return folder;
}

absl::StatusOr<fs::path> ClaimDelegatedCgroup(const fs::path& root) {
  ABSL_ASSIGN_OR_RETURN(fs::path folder, FindDelegatedCgroup(root));
  ABSL_RETURN_IF_ERROR(WriteFile(folder / kLeaf / "cgroup.procs", absl::StrCat(getpid())));
  ABSL_RETURN_IF_ERROR(WriteFile(folder / "cgroup.subtree_control", "+memory"));
  return folder;
}

absl::StatusOr<JobCgroup> JobCgroup::Create(const fs::path& parent, uint64_t limit_bytes) {
  const fs::path folder = parent / ("tandem-job-" + RandomId(8));
  ABSL_RETURN_IF_ERROR(MakeFolders(folder));
  // Open the file now: by the time it adds a process, the worker may have only the job's rights.
  Fd members(open((folder / "cgroup.procs").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
  if (!members.valid()) {
    const int error = errno;
    rmdir(folder.c_str());
    return absl::ErrnoToStatus(error, absl::StrCat("cannot join ", folder.string()));
  }
  JobCgroup cgroup(folder, std::move(members));
  ABSL_RETURN_IF_ERROR(WriteFile(folder / "memory.max", absl::StrCat(limit_bytes)));
  // This file is absent on a kernel without swap.
  WriteFile(folder / "memory.swap.max", "0").IgnoreError();
  return cgroup;
}

JobCgroup::~JobCgroup() {
  if (!members_.valid()) return;
  WriteFile(folder_ / "cgroup.kill", "1").IgnoreError();
  const Stopwatch waited;
  while (rmdir(folder_.c_str()) != 0 && errno == EBUSY && waited.Elapsed() < absl::Seconds(2)) {
    absl::SleepFor(absl::Milliseconds(5));
  }
}

absl::Status JobCgroup::Add(pid_t pid) const {
  return WriteAll(members_.get(), absl::StrCat(pid, "\n"));
}

}  // namespace tandem
