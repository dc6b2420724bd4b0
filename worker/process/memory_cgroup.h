// Has the kernel hold a job to its memory, where the worker was given a cgroup v2 to manage.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace tandem {

// This process's cgroup, if it may make memory cgroups in it; otherwise says why not. It changes
// nothing. `root` is where /sys and /proc are.
absl::StatusOr<std::filesystem::path> FindDelegatedCgroup(const std::filesystem::path& root = "/");

// The same, made ready for JobCgroups. This process moves to a leaf, as the kernel requires.
absl::StatusOr<std::filesystem::path> ClaimDelegatedCgroup(const std::filesystem::path& root = "/");

// One attempt's cgroup. Whatever is left in it dies with this object.
class JobCgroup {
 public:
  static absl::StatusOr<JobCgroup> Create(const std::filesystem::path& parent,
                                          uint64_t limit_bytes);

  JobCgroup(JobCgroup&&) = default;
  JobCgroup& operator=(JobCgroup&&) = delete;
  ~JobCgroup();

  // What the process and its children take from now on counts.
  absl::Status Add(pid_t pid) const;

 private:
  JobCgroup(std::filesystem::path folder, Fd members)
      : folder_(std::move(folder)), members_(std::move(members)) {}

  std::filesystem::path folder_;
  Fd members_;
};

}  // namespace tandem
