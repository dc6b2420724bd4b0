// Decides how many workers to ask a cluster's scheduler for.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace tandem {

// A cluster's job that runs one worker.
struct Allocation {
  // kStopped is by the cluster or a person, and says nothing about the worker.
  enum class State { kPending, kRunning, kFinished, kFailed, kStopped };

  std::string id;
  State state = State::kPending;
  absl::Time submitted;
  // Each means nothing until it has happened.
  absl::Time started;
  absl::Time ended;
};

struct SupplyRules {
  int64_t max_workers = 1;
  int64_t jobs_per_worker = 1;
  // A worker leaves after this long without a job.
  absl::Duration idle;
  // After a first failure. Each further one doubles it, up to an hour.
  absl::Duration first_pause;
};

struct SupplyPlan {
  int64_t pending = 0;
  int64_t running = 0;
  int64_t to_submit = 0;
  // Pending, with nothing left for them to do.
  std::vector<std::string> to_cancel;
  // Set while failures hold submissions back: why.
  std::string held_back;
};

// Counts from the scheduler's own list alone, so a new instance carries on where another stopped.
class WorkerSupply {
 public:
  explicit WorkerSupply(const SupplyRules& rules) : rules_(rules) {}

  SupplyPlan Plan(int64_t queued_jobs, std::vector<Allocation> allocations, absl::Time now);

  // The scheduler would not take a job.
  void NoteRefusal(absl::Time now);

 private:
  void Judge(const Allocation& allocation);
  void NoteFailure(absl::Time submitted, absl::Time ended, std::string what);

  SupplyRules rules_;
  std::set<std::string> judged_;
  // Since when every look has found jobs in the queue.
  absl::Time queued_since_ = absl::InfiniteFuture();
  // In a row. Workers that were submitted together and fail together count once.
  int failures_ = 0;
  absl::Time last_failure_time_ = absl::InfinitePast();
  std::string last_failure_;
};

}  // namespace tandem
