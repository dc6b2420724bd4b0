// Tracks the leases of the running attempts.

#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/time/time.h"
#include "server/scheduling/fair_share.h"
#include "server/store/scheduling/attempts.h"

namespace tandem {

struct HeldLease {
  Attempt attempt;
  PendingJob job;
  std::string device_kind;
  absl::Duration start;
  absl::Duration renewed;
  std::string activity;
};

// Times are on a monotonic clock and are not stored, so a restart renews every lease.
class Leases {
 public:
  void Grant(HeldLease lease);
  // Does nothing if the job has no lease.
  void Revoke(JobKey job, absl::Duration now);
  void RevokeAll(absl::Duration now);

  const HeldLease* OfJob(JobKey job) const;
  HeldLease* OfWorker(const std::string& worker_id);
  HeldLease* OfToken(const std::string& token);
  std::vector<Attempt> NotRenewedSince(absl::Duration time) const;

  const std::map<JobKey, HeldLease>& by_job() const { return by_job_; }
  const FairShare& shares() const { return shares_; }

 private:
  using Index = std::unordered_map<std::string, JobKey>;

  HeldLease* Find(const Index& index, const std::string& key);

  std::map<JobKey, HeldLease> by_job_;
  Index by_worker_;
  Index by_token_;
  FairShare shares_;
};

}  // namespace tandem
