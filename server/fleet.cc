#include "server/fleet.h"

namespace tandem {

bool Fleet::Hear(const v1::Worker& worker, absl::Duration now) {
  return workers_.insert_or_assign(worker.id(), Presence{worker, now}).second;
}

void Fleet::DisconnectSilent(absl::Duration now) {
  std::erase_if(workers_,
                [&](const auto& entry) { return now - entry.second.last_heard > lease_duration_; });
}

std::vector<const v1::Worker*> Fleet::Connected() const {
  std::vector<const v1::Worker*> connected;
  connected.reserve(workers_.size());
  for (const auto& [id, presence] : workers_) connected.push_back(&presence.worker);
  return connected;
}

HeldLease& Fleet::Grant(const Attempt& attempt, absl::Duration now) {
  job_of_worker_[attempt.worker_id] = attempt.job;
  HeldLease& lease = leases_[attempt.job];
  lease.attempt = attempt;
  lease.expiry = now + lease_duration_;
  return lease;
}

void Fleet::Revoke(JobKey job) {
  if (const auto lease = leases_.extract(job))
    job_of_worker_.erase(lease.mapped().attempt.worker_id);
}

const HeldLease* Fleet::LeaseOfJob(JobKey job) const {
  const auto lease = leases_.find(job);
  return lease == leases_.end() ? nullptr : &lease->second;
}

const HeldLease* Fleet::LeaseOfWorker(const std::string& worker_id) const {
  const auto job = job_of_worker_.find(worker_id);
  return job == job_of_worker_.end() ? nullptr : LeaseOfJob(job->second);
}

std::vector<Attempt> Fleet::Expired(absl::Duration now) const {
  std::vector<Attempt> expired;
  for (const auto& [job, lease] : leases_) {
    if (now > lease.expiry) expired.push_back(lease.attempt);
  }
  return expired;
}

}  // namespace tandem
