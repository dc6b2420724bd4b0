#include "server/scheduling/leases.h"

namespace tandem {

void Leases::Grant(HeldLease lease) {
  const JobKey job = lease.job.key;
  by_worker_[lease.attempt.worker_id] = job;
  by_token_[lease.attempt.token] = job;
  shares_.Start(lease.job.submitter, lease.device_kind);
  by_job_.emplace(job, std::move(lease));
}

void Leases::Revoke(JobKey job, absl::Duration now) {
  const auto found = by_job_.extract(job);
  if (found.empty()) return;
  const HeldLease& lease = found.mapped();
  by_worker_.erase(lease.attempt.worker_id);
  by_token_.erase(lease.attempt.token);
  shares_.End(lease.job.submitter, lease.device_kind, now - lease.start, now);
}

void Leases::RevokeAll(absl::Duration now) {
  while (!by_job_.empty()) Revoke(by_job_.begin()->first, now);
}

const HeldLease* Leases::OfJob(JobKey job) const {
  const auto found = by_job_.find(job);
  return found == by_job_.end() ? nullptr : &found->second;
}

HeldLease* Leases::OfWorker(const std::string& worker_id) { return Find(by_worker_, worker_id); }

HeldLease* Leases::OfToken(const std::string& token) { return Find(by_token_, token); }

HeldLease* Leases::Find(const Index& index, const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : &by_job_.at(found->second);
}

std::vector<Attempt> Leases::NotRenewedSince(absl::Duration time) const {
  std::vector<Attempt> expired;
  for (const auto& [job, lease] : by_job_) {
    if (lease.renewed < time) expired.push_back(lease.attempt);
  }
  return expired;
}

}  // namespace tandem
