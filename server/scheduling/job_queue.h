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

// The queued jobs, in lanes by who asked and what they need, so that finding a worker its next job
// does not take longer as the queue grows. It mirrors the store and is rebuilt from it at start-up.
// docs/operations.md gives the order.
class JobQueue {
 public:
  using Workers = std::vector<const v1::Worker*>;

  // What the jobs of a lane share. `needs` names no batch.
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
    // Workers are there, but lack something that the jobs say they require.
    bool unmet_requirement = false;
    std::vector<JobKey> jobs;
  };

  struct Choice {
    JobKey job;
    const Lane* lane;
  };

  bool empty() const { return places_.empty(); }

  void Add(const PendingJob& job, absl::Duration now);
  // The job need not be there.
  void Remove(JobKey job);
  // Removes a job that has been given to a worker.
  void Serve(JobKey job, absl::Duration now);

  std::optional<Choice> Next(const v1::Worker& worker, const FairShare& shares,
                             absl::Duration now) const;

  // Works out anew which jobs are stuck, and returns those whose reason has changed.
  std::vector<JobKey> Review(const Workers& workers, const Workers& on_hold, absl::Duration now);

  // These three are as of the last review. `wanted` sees each group before its jobs are listed.
  std::vector<Stuck> FindStuck(absl::Duration now,
                               const std::function<bool(const Stuck&)>& wanted) const;
  std::string WaitingReason(JobKey job) const;
  std::vector<Backlog> Backlogs() const;

 private:
  // Longest first. A job of unknown length may be the longest.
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

  struct Traffic {
    std::map<int64_t, Group> by_batch;
    absl::Duration last_served;
    // None of its groups has a waiting reason.
    bool clear = true;
    // A worker that it need not avoid could run it.
    bool has_other_worker = false;
    // Its jobs prefer their commit's build, and are kept for the workers that can make it.
    bool has_builder = false;
  };

  using Lanes = std::map<Lane, Traffic>;

  struct Place {
    Lanes::iterator lane;
    int64_t batch;
    Entry entry;
  };

  static Work WorkOf(const Entry& entry, int sign);

  Lanes lanes_;
  std::unordered_map<JobKey, Place> places_;
};

// The needs of a lane's jobs that belong to this batch.
Needs NeedsIn(const JobQueue::Lane& lane, const std::string& batch_id);

}  // namespace tandem
