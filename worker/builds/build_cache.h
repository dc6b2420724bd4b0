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
  // No other build ever has it, not even a later one of the same commit.
  std::filesystem::path folder;
  // For caches that should go when the build does.
  std::filesystem::path extras;
  Fd in_use;
};

// Builds by key, in a folder that a host's workers share. Each is made where it will be used, as
// environments cannot be moved, and counts only once it is marked whole. After each new one, those
// that were used longest ago go, unless they are in use, until the rest fit the limit.
class BuildCache {
 public:
  struct Options {
    std::filesystem::path folder;
    uint64_t max_bytes = 0;
    absl::Duration remember_failures = absl::Minutes(15);
    absl::Time forget_failures_before = absl::InfinitePast();
  };

  struct Order {
    std::string key;
    // Whoever asks again after being told of a failure wants another try, and gets it.
    std::string asker;
    // A build that has lost this file is made anew.
    std::filesystem::path proof;
    // Called once if another is making it.
    std::function<void()> on_wait = [] {};
    // Called before any heavy work.
    std::function<absl::Status()> await_turn = absl::OkStatus;
    // Fills an empty folder. A JobError of the kind BUILD is remembered; any other failure is not.
    std::function<absl::Status(const std::filesystem::path& folder)> make;
  };

  explicit BuildCache(Options options) : options_(std::move(options)) {}

  absl::StatusOr<Build> Get(const Order& order, const std::stop_token& stop) const;

 private:
  absl::StatusOr<std::filesystem::path> Make(const std::filesystem::path& entry,
                                             const Order& order) const;
  bool RemembersFailure(const std::filesystem::path& entry) const;
  // OK if there is none to tell this asker of.
  absl::Status RecallFailure(const std::filesystem::path& entry, const std::string& asker) const;
  void Trim() const;

  Options options_;
};

}  // namespace tandem
