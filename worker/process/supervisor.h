// Keeps an attempt within its limits of time and memory.

#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <stop_token>
#include <string_view>

#include "absl/status/status.h"
#include "base/clock.h"
#include "worker/daemon/attempt_feed.h"
#include "worker/process/fork_server.h"
#include "worker/process/memory_cgroup.h"

namespace tandem {

struct MemoryLimit {
  uint64_t bytes = 0;
  // Names the setting that raises the limit.
  std::string_view source;
};

// Enforces one attempt's limits of time and memory, and kills any process that outlives it.
class Supervisor {
 public:
  // `cgroup` may be null.
  Supervisor(absl::Duration timeout, MemoryLimit memory_limit, const JobCgroup* cgroup,
             AttemptFeed& feed, std::stop_token stop);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { KillStrays(); }

  AttemptFeed& feed() { return feed_; }
  const std::stop_token& stop() const { return stop_; }

  // Fails if the attempt must end now. Cheap enough to call between any two samples.
  absl::Status CheckLimits();

  // Gives back time that went to the worker's own set-up, such as importing a library.
  void ExtendDeadline(absl::Duration time) { extension_ += time; }

  void SubjectStarted(std::shared_ptr<ForkServer> server, pid_t pid);
  // When the last subject ends, this also kills any process that the subjects left behind.
  void SubjectEnded();
  int live_subjects() const { return live_subjects_; }

  // Returns whether the kernel has killed any process on this host for memory during the attempt.
  bool KernelKilledForMemory() const;

 private:
  absl::Status CheckMemory() const;
  void KillStrays();

  absl::Duration timeout_;
  MemoryLimit memory_limit_;
  const JobCgroup* cgroup_;
  AttemptFeed& feed_;
  std::stop_token stop_;
  Stopwatch since_start_;
  absl::Duration extension_;
  Stopwatch since_memory_check_;
  uint64_t kernel_kills_at_start_;
  std::set<std::shared_ptr<ForkServer>> servers_;
  int live_subjects_ = 0;
};

}  // namespace tandem
