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
  // kStopped means that Slurm or a person ended the job, which says nothing about the worker.
  enum class State { kPending, kRunning, kFinished, kFailed, kStopped };

  std::string id;
  State state = State::kPending;
  absl::Time submitted;
  // These times are meaningful only once the job has started or ended.
  absl::Time started;
  absl::Time ended;
};

struct SupplyRules {
  int64_t max_workers = 1;
  int64_t jobs_per_worker = 1;
  // A worker leaves after this long without a job.
  absl::Duration idle;
  // The pause after a first failure. Each further failure doubles the pause, up to an hour.
  absl::Duration first_pause;
};

struct SupplyPlan {
  int64_t pending = 0;
  int64_t running = 0;
  int64_t to_submit = 0;
  // The ids of pending Slurm jobs that are no longer needed.
  std::vector<std::string> to_cancel;
  // Why failures are holding submissions back, or empty.
  std::string held_back;
};

// Counts workers from Slurm's own list alone, so a new instance resumes where another stopped.
class WorkerSupply {
 public:
  explicit WorkerSupply(const SupplyRules& rules) : rules_(rules) {}

  SupplyPlan Plan(int64_t queued_jobs, std::vector<Allocation> allocations, absl::Time now);

  // Records that Slurm refused a submission.
  void RecordRefusal(absl::Time now);

 private:
  void Judge(const Allocation& allocation);
  void RecordFailure(absl::Time submitted, absl::Time ended, std::string what);

  SupplyRules rules_;
  std::set<std::string> judged_;
  // The time since which every poll has found jobs in the queue.
  absl::Time queued_since_ = absl::InfiniteFuture();
  // Consecutive failures. Workers that were submitted together and fail together count once.
  int failures_ = 0;
  absl::Time last_failure_time_ = absl::InfinitePast();
  std::string last_failure_;
};

}  // namespace tandem
