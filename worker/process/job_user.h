// Lets a worker that is root run its jobs as another user.

#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/process.h"

namespace tandem {

struct JobUser {
  // Fails unless this process could become that user.
  static absl::StatusOr<JobUser> Find(const std::string& name);

  // Returns the user's variables, such as HOME.
  EnvChanges Variables() const;

  // Makes a folder that only this user may use, and checks that the user can reach it.
  absl::Status Grant(const std::filesystem::path& folder) const;

  // Starts a program that can never regain root. The calling process must have only one thread.
  absl::StatusOr<pid_t> Spawn(const SpawnOptions& options) const;

  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
};

// Within its scope, this thread accesses files with the rights of `user`, if that is set. So a link
// that a job leaves in its folder leads nowhere that the job could not go itself.
class ScopedFileUser {
 public:
  explicit ScopedFileUser(const std::optional<JobUser>& user);
  ScopedFileUser(const ScopedFileUser&) = delete;
  ScopedFileUser& operator=(const ScopedFileUser&) = delete;
  ~ScopedFileUser();

 private:
  std::optional<std::vector<gid_t>> own_groups_;
};

}  // namespace tandem
