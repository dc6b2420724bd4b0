// Keeps the builds of commits on disk, for all of a host's workers.

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/fd.h"

namespace tandem {

// A finished build, which stays on disk for as long as this object lives.
struct Build {
  // The folder's name is never reused, not even by a later build of the same commit.
  std::filesystem::path folder;
  // A folder for caches that should be removed with the build.
  std::filesystem::path extras;
  Fd in_use;
};

// Caches builds by key, in a folder that a host's workers share. An environment cannot be moved, so
// each build is made in place, and counts only once it is marked complete. After each new build,
// the least recently used idle builds are evicted until the cache fits its limit.
class BuildCache {
 public:
  struct Options {
    std::filesystem::path folder;
    uint64_t max_bytes = 0;
    absl::Duration remember_failures = absl::Minutes(15);
    absl::Time forget_failures_before = absl::InfinitePast();
  };

  struct Request {
    std::string key;
    // A requester gets a cached failure only once. Its next request builds again.
    std::string requester;
    // A build that has lost this file is made again.
    std::filesystem::path required_file;
    // Called once if another worker is making the build.
    std::function<void()> on_wait = [] {};
    // Called before any heavy work.
    std::function<absl::Status()> await_cores = absl::OkStatus;
    // Fills an empty folder. A JobError of the kind BUILD is remembered; any other failure is not.
    std::function<absl::Status(const std::filesystem::path& folder)> make;
  };

  explicit BuildCache(Options options) : options_(std::move(options)) {}

  absl::StatusOr<Build> Get(const Request& request, const std::stop_token& stop) const;

 private:
  absl::StatusOr<std::filesystem::path> Make(const std::filesystem::path& entry,
                                             const Request& request) const;
  bool RemembersFailure(const std::filesystem::path& entry) const;
  // Returns the cached failure, or OK if there is none or this requester has already seen it.
  absl::Status RecallFailure(const std::filesystem::path& entry,
                             const std::string& requester) const;
  void Trim() const;

  Options options_;
};

}  // namespace tandem
