// Limits a job's memory through the kernel, if a cgroup v2 was delegated to the worker.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "base/fd.h"

namespace tandem {

// Returns this process's cgroup if the process may make memory cgroups in it, or else the reason.
// It changes nothing. `root` is the folder that holds /sys and /proc.
absl::StatusOr<std::filesystem::path> FindDelegatedCgroup(const std::filesystem::path& root = "/");

// Finds that cgroup and prepares it for JobCgroups: this process moves to a leaf, as it must.
absl::StatusOr<std::filesystem::path> ClaimDelegatedCgroup(const std::filesystem::path& root = "/");

// One attempt's cgroup. The destructor kills any process that is left in the cgroup.
class JobCgroup {
 public:
  static absl::StatusOr<JobCgroup> Create(const std::filesystem::path& parent,
                                          uint64_t limit_bytes);

  JobCgroup(JobCgroup&&) = default;
  JobCgroup& operator=(JobCgroup&&) = delete;
  ~JobCgroup();

  // Adds a process. The memory that it and its children take from now on counts.
  absl::Status Add(pid_t pid) const;

 private:
  JobCgroup(std::filesystem::path folder, Fd members)
      : folder_(std::move(folder)), members_(std::move(members)) {}

  std::filesystem::path folder_;
  Fd members_;
};

}  // namespace tandem
