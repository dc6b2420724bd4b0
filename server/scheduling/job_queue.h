// Holds the queued jobs, and picks each worker's next job. docs/operations.md gives the order.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/time/time.h"
#include "core/scheduling/placement.h"
#include "server/scheduling/fair_share.h"
#include "server/store/scheduling/batches.h"

namespace tandem {

// The reason why a job that is barred from some workers cannot run.
inline constexpr const char* kNowhereElse =
    "the job has already failed on every connected worker that can run it (--elsewhere)";

// Jobs with the same submitter, priority and needs share a lane, so picking a job does not slow
// down as the queue grows. The queue mirrors the database, and is rebuilt from it at start-up.
class JobQueue {
 public:
  using Workers = std::vector<const v1::Worker*>;

  // The properties that a lane's jobs share. `needs.batch_id` is empty.
  struct Lane {
    Needs needs;
    std::string submitter;
    Priority priority = Priority::kNormal;
    std::set<std::string> workers_to_avoid;
    std::set<std::string> barred_machines;

    auto operator<=>(const Lane&) const = default;
  };

  // An amount of queued work.
  struct Work {
    int64_t jobs = 0;
    int64_t jobs_of_unknown_length = 0;
    double known_seconds = 0;

    Work& operator+=(const Work& more);
  };

  // One batch's jobs in one lane.
  struct Backlog {
    const Lane& lane;
    int64_t batch;
    const std::string& batch_id;
    Work work;
    std::optional<double> longest_seconds;
    bool runnable;
    absl::Duration since;
  };

  // Jobs that no connected worker can run.
  struct Stuck {
    std::string batch_id;
    std::string owner;
    std::string reason;
    absl::Duration timeout;
    bool timed_out = false;
    // Workers are connected, but each lacks something in the jobs' `requires`.
    bool unmet_requirement = false;
    std::vector<JobKey> jobs;
  };

  struct Choice {
    JobKey job;
    const Lane* lane;
  };

  bool empty() const { return places_.empty(); }

  void Add(const PendingJob& job, absl::Duration now);
  // Does nothing if the job is not queued.
  void Remove(JobKey job);
  // Removes a job that has been given to a worker, and resets its lane's waiting time.
  void TakeForWorker(JobKey job, absl::Duration now);

  std::optional<Choice> Next(const v1::Worker& worker, const FairShare& shares,
                             absl::Duration now) const;

  // Recomputes which jobs no worker can run, and returns the jobs whose waiting reason changed.
  std::vector<JobKey> Review(const Workers& workers, const Workers& on_hold, absl::Duration now);

  // These three reflect the last Review. `wanted` sees a group before its jobs are listed.
  std::vector<Stuck> FindStuck(absl::Duration now,
                               const std::function<bool(const Stuck&)>& wanted) const;
  std::string WaitingReason(JobKey job) const;
  std::vector<Backlog> Backlogs() const;

 private:
  // Sorts the longest job first. A job of unknown length sorts before all others.
  struct Entry {
    double minus_seconds;
    JobKey job;

    auto operator<=>(const Entry&) const = default;
  };

  struct Group {
    std::string batch_id;
    std::set<Entry> jobs;
    Work work;
    absl::Duration timeout;
    absl::Duration since;
    std::string waiting_reason;
    bool unmet_requirement = false;
    absl::Duration stuck_since;

    void ListJobs(std::vector<JobKey>& list) const;
  };

  struct LaneState {
    std::map<int64_t, Group> by_batch;
    absl::Duration last_served;
    // No group in the lane has a waiting reason.
    bool all_runnable = true;
    // A worker that is not in `workers_to_avoid` could run the lane's jobs.
    bool has_other_worker = false;
    // The jobs prefer their commit's build, and are kept for a connected worker that can build it.
    bool has_builder = false;
  };

  using Lanes = std::map<Lane, LaneState>;

  struct Place {
    Lanes::iterator lane;
    int64_t batch;
    Entry entry;
  };

  static Work WorkOf(const Entry& entry, int sign);

  Lanes lanes_;
  std::unordered_map<JobKey, Place> places_;
};

// Returns the needs of the lane's jobs that belong to this batch.
Needs NeedsIn(const JobQueue::Lane& lane, const std::string& batch_id);

}  // namespace tandem
