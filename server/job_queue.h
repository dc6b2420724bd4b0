#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "core/placement.h"
#include "server/store/batches.h"

namespace tandem {

// The queued jobs, grouped by what they need, so that finding a worker its next job does not take
// longer as the queue grows. It mirrors the store and is rebuilt from it at start-up.
class JobQueue {
 public:
  // Jobs that no connected worker can run.
  struct Stuck {
    Needs needs;
    std::string reason;
    absl::Duration timeout;
    bool timed_out = false;
    // Workers are there, but lack something that the jobs say they require.
    bool unmet_requirement = false;
    std::vector<JobKey> jobs;
  };

  void Add(const PendingJob& job);
  void Remove(const PendingJob& job);
  void RemoveGroup(const Needs& needs) { groups_.erase(needs); }
  void RemoveBatch(const std::string& batch_id);

  // The oldest job that this worker can run.
  std::optional<PendingJob> Next(const v1::Worker& worker) const;

  // Works out anew which jobs are stuck, and returns those whose reason has changed.
  std::vector<JobKey> Review(const std::vector<const v1::Worker*>& workers, absl::Duration now);

  // As of the last review. `wanted` sees each group before its jobs are listed.
  std::vector<Stuck> FindStuck(absl::Duration now,
                               const std::function<bool(const Stuck&)>& wanted) const;
  std::string WaitingReason(const Needs& needs) const;

 private:
  struct Group {
    std::set<JobKey> jobs;
    absl::Duration timeout;
    std::string waiting_reason;
    bool unmet_requirement = false;
    absl::Duration stuck_since;
  };

  std::map<Needs, Group> groups_;
};

}  // namespace tandem
