#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/attempts.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

struct HeldLease {
  Attempt attempt;
  absl::Duration expiry;
  std::string activity;
};

// Which workers are connected and which leases they hold. Times are on a monotonic clock and are
// not stored, so a restarted coordinator gives every running attempt a whole lease.
class Fleet {
 public:
  explicit Fleet(absl::Duration lease_duration) : lease_duration_(lease_duration) {}

  // True if the worker was not connected before.
  bool Hear(const v1::Worker& worker, absl::Duration now);
  void Disconnect(const std::string& worker_id) { workers_.erase(worker_id); }
  void DisconnectSilent(absl::Duration now);
  std::vector<const v1::Worker*> Connected() const;

  // Also renews a lease that the attempt has already.
  HeldLease& Grant(const Attempt& attempt, absl::Duration now);
  void Revoke(JobKey job);

  const HeldLease* LeaseOfJob(JobKey job) const;
  const HeldLease* LeaseOfWorker(const std::string& worker_id) const;
  std::vector<Attempt> Expired(absl::Duration now) const;

 private:
  struct Presence {
    v1::Worker worker;
    absl::Duration last_heard;
  };

  absl::Duration lease_duration_;
  std::map<std::string, Presence> workers_;
  std::map<JobKey, HeldLease> leases_;
  std::map<std::string, JobKey> job_of_worker_;
};

}  // namespace tandem
