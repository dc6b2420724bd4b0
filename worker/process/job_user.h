// The user as whom a worker that is root runs its jobs.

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

  // Such as HOME.
  EnvChanges Variables() const;

  // Makes a folder that is theirs alone, and checks that they can reach it.
  absl::Status Grant(const std::filesystem::path& folder) const;

  // The program can never regain our privileges. Only for a process with one thread.
  absl::StatusOr<pid_t> Spawn(const SpawnOptions& options) const;

  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
};

// For its scope, this thread uses files with the user's rights, if there is a user. So a link that
// a job leaves in its folder leads nowhere that the job could not go itself.
class FileRightsOf {
 public:
  explicit FileRightsOf(const std::optional<JobUser>& user);
  FileRightsOf(const FileRightsOf&) = delete;
  FileRightsOf& operator=(const FileRightsOf&) = delete;
  ~FileRightsOf();

 private:
  std::optional<std::vector<gid_t>> own_groups_;
};

}  // namespace tandem
