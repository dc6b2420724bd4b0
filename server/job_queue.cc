#include "server/job_queue.h"

namespace tandem {

void JobQueue::Add(const PendingJob& job) {
  Group& group = groups_[job.needs];
  group.jobs.insert(job.key);
  group.timeout = job.queue_timeout;
}

void JobQueue::Remove(const PendingJob& job) {
  const auto group = groups_.find(job.needs);
  if (group == groups_.end()) return;
  group->second.jobs.erase(job.key);
  if (group->second.jobs.empty()) groups_.erase(group);
}

void JobQueue::RemoveBatch(const std::string& batch_id) {
  std::erase_if(groups_, [&](const auto& entry) { return entry.first.batch_id == batch_id; });
}

std::optional<PendingJob> JobQueue::Next(const v1::Worker& worker) const {
  std::optional<PendingJob> next;
  for (const auto& [needs, group] : groups_) {
    const JobKey oldest = *group.jobs.begin();
    if ((!next || oldest < next->key) && CanRun(worker, needs)) {
      next = PendingJob{oldest, needs, group.timeout};
    }
  }
  return next;
}

std::vector<JobKey> JobQueue::Review(const std::vector<const v1::Worker*>& workers,
                                     absl::Duration now) {
  std::vector<JobKey> changed;
  for (auto& [needs, group] : groups_) {
    std::string reason = WhyNoneCanRun(workers, needs);
    if (reason == group.waiting_reason) continue;
    const bool unmet = OnlyRequirementsAreUnmet(workers, needs);
    // The first worker to come back after an outage need not be the right one.
    if (group.waiting_reason.empty() || (unmet && !group.unmet_requirement))
      group.stuck_since = now;
    group.unmet_requirement = unmet;
    group.waiting_reason = std::move(reason);
    changed.insert(changed.end(), group.jobs.begin(), group.jobs.end());
  }
  return changed;
}

std::vector<JobQueue::Stuck> JobQueue::FindStuck(
    absl::Duration now, const std::function<bool(const Stuck&)>& wanted) const {
  std::vector<Stuck> found;
  for (const auto& [needs, group] : groups_) {
    if (group.waiting_reason.empty()) continue;
    const absl::Duration timeout =
        group.unmet_requirement ? absl::Milliseconds(needs.wait_milliseconds) : group.timeout;
    Stuck stuck{.needs = needs,
                .reason = group.waiting_reason,
                .timeout = timeout,
                .timed_out = now - group.stuck_since >= timeout,
                .unmet_requirement = group.unmet_requirement};
    if (!wanted(stuck)) continue;
    stuck.jobs.assign(group.jobs.begin(), group.jobs.end());
    found.push_back(std::move(stuck));
  }
  return found;
}

std::string JobQueue::WaitingReason(const Needs& needs) const {
  const auto group = groups_.find(needs);
  return group == groups_.end() ? "" : group->second.waiting_reason;
}

}  // namespace tandem
