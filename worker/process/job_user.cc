#include "worker/process/job_user.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "core/text/text.h"

namespace tandem {
namespace {

// Makes the system call directly, as the C library's setgroups changes every thread.
void SetGroupsOfThread(const std::vector<gid_t>& groups) {
  syscall(SYS_setgroups, groups.size(), groups.data());
}

void SetFileIds(uid_t uid, gid_t gid) {
  // A change of ids clears the parent-death signal, so restore the signal afterwards.
  int on_parents_death = 0;
  prctl(PR_GET_PDEATHSIG, &on_parents_death);
  setfsgid(gid);
  setfsuid(uid);
  prctl(PR_SET_PDEATHSIG, on_parents_death);
}

}  // namespace

absl::StatusOr<JobUser> JobUser::Find(const std::string& name) {
  const auto refuse = [&](std::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--run-as ", Printable(name), ": ", why));
  };
  const passwd* entry = getpwnam(name.c_str());
  if (uid_t uid = 0; entry == nullptr && absl::SimpleAtoi(name, &uid)) entry = getpwuid(uid);
  if (entry == nullptr) return refuse("there is no such user");
  if (geteuid() != 0) return refuse("only a worker that is root can change user");
  if (entry->pw_uid == 0) return refuse("that user is root");
  JobUser user{
      .name = entry->pw_name, .uid = entry->pw_uid, .gid = entry->pw_gid, .home = entry->pw_dir};
  int count = 0;
  getgrouplist(user.name.c_str(), user.gid, nullptr, &count);
  user.groups.resize(count, user.gid);
  getgrouplist(user.name.c_str(), user.gid, user.groups.data(), &count);
  return user;
}

EnvChanges JobUser::Variables() const {
  return {{"HOME", home},
          {"USER", name},
          {"LOGNAME", name},
          {"XDG_CACHE_HOME", std::nullopt},
          {"XDG_CONFIG_HOME", std::nullopt},
          {"XDG_DATA_HOME", std::nullopt}};
}

absl::Status JobUser::Grant(const fs::path& folder) const {
  ABSL_RETURN_IF_ERROR(MakeFolders(folder));
  const Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened.valid() || fchmod(opened.get(), 0700) != 0 || fchown(opened.get(), uid, gid) != 0) {
    return absl::ErrnoToStatus(
        errno, absl::StrCat("--run-as: cannot change the owner of ", folder.string()));
  }
  const ScopedFileUser theirs(*this);
  if (struct stat about{}; stat(folder.c_str(), &about) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("--run-as: ", name, " cannot reach ",
                                                    folder.string(), "; name another --state-dir"));
}

absl::StatusOr<pid_t> JobUser::Spawn(const SpawnOptions& options) const {
  // Root stays only as the saved id, which the program loses as it starts.
  if (chdir("/") != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      setgroups(groups.size(), groups.data()) != 0 || setresgid(gid, gid, gid) != 0 ||
      setresuid(uid, uid, 0) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot become ", name));
  }
  absl::StatusOr<pid_t> pid = tandem::Spawn(options);
  if (setresuid(0, 0, 0) != 0) std::abort();
  return pid;
}

ScopedFileUser::ScopedFileUser(const std::optional<JobUser>& user) {
  if (!user) return;
  std::vector<gid_t> own(std::max(getgroups(0, nullptr), 0));
  own.resize(std::max(getgroups(static_cast<int>(own.size()), own.data()), 0));
  own_groups_ = std::move(own);
  SetGroupsOfThread(user->groups);
  SetFileIds(user->uid, user->gid);
}

ScopedFileUser::~ScopedFileUser() {
  if (!own_groups_) return;
  SetFileIds(geteuid(), getegid());
  SetGroupsOfThread(*own_groups_);
}

}  // namespace tandem
