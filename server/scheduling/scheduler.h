#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/roles.h"
#include "server/scheduling/failure_streaks.h"
#include "server/scheduling/job_queue.h"
#include "server/scheduling/leases.h"
#include "server/scheduling/scheduler_options.h"
#include "server/scheduling/worker_registry.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

// The life of every job and worker, without gRPC, threads or a clock of its own. Each change is
// written to the store before memory follows; if an enclosing transaction then fails, call Load.
// Requests must have passed the checks of requests.h, and the methods named like RPCs are specified
// in proto/.
//
// scheduler.cc has what clients ask for, scheduler_attempts.cc what workers do, and
// scheduler_holds.cc draining and quarantine.
class Scheduler {
 public:
  Scheduler(Database& database, SchedulerOptions options);

  // Takes the queue, the leases and the holds from the store.
  absl::Status Load();

  // `jobs` are those of the request's matrix.
  absl::StatusOr<v1::SubmitBatchResponse> SubmitBatch(const v1::SubmitBatchRequest& request,
                                                      const std::vector<v1::JobSpec>& jobs,
                                                      const Caller& caller);
  absl::StatusOr<v1::CancelBatchResponse> CancelBatch(const std::string& batch_id,
                                                      const Caller& caller);
  absl::StatusOr<v1::RerunJobsResponse> RerunJobs(const v1::RerunJobsRequest& request,
                                                  const Caller& caller);
  absl::StatusOr<v1::SkipUnrunnableJobsResponse> SkipUnrunnableJobs(const std::string& batch_id,
                                                                    const Caller& caller);
  absl::StatusOr<std::vector<v1::WorkerStatus>> SetWorkerState(
      const std::vector<std::string>& patterns, v1::WorkerState state, const std::string& reason,
      const Caller& caller);

  // Answers at once. If that is without a lease, Offer may bring one later.
  absl::StatusOr<v1::AcquireLeaseResponse> AcquireLease(const v1::AcquireLeaseRequest& request,
                                                        const Caller& caller);
  // With `only_warm`, only if the worker has used the environments of the job that is due.
  absl::StatusOr<v1::AcquireLeaseResponse> Offer(const v1::AcquireLeaseRequest& request,
                                                 const Caller& caller, bool only_warm = false);
  absl::StatusOr<v1::ReportProgressResponse> ReportProgress(
      const v1::ReportProgressRequest& request, const Caller& caller);
  absl::StatusOr<v1::FinishAttemptResponse> FinishAttempt(const v1::FinishAttemptRequest& request,
                                                          const Caller& caller);
  void Hear(const v1::Worker& worker, bool anew = false);
  void Disconnect(const std::string& worker_id) { fleet_.Disconnect(worker_id); }

  // Acts on the passing of time: silent workers, expired leases and queue timeouts.
  absl::Status Tick();

  // Fills in the job's activity and waiting reason, which are not stored.
  void AddLiveState(JobKey key, v1::Job& job) const;
  std::vector<v1::WorkerStatus> ViewWorkers();
  std::optional<absl::Duration> TimeToFinish(const std::string& batch_id) const;

  // Since each was last asked: the jobs that look different, and whether an idle worker may now
  // have something to do.
  std::vector<JobKey> TakeChangedJobs() { return std::exchange(changed_, {}); }
  bool TakeNewWork() { return std::exchange(new_work_, false); }

  const JobQueue& queue() const { return queue_; }
  const Leases& leases() const { return leases_; }
  // By how they ended, since the start.
  const std::map<std::string, uint64_t>& attempt_counts() const { return attempt_counts_; }
  absl::Duration Now() const { return options_.monotonic_now(); }

 private:
  void Enqueue(const PendingJob& job);
  // Takes jobs that have ended, or are about to be queued again, out of memory.
  void Forget(const std::vector<JobKey>& jobs);
  void Changed(const std::vector<JobKey>& jobs);
  void ReviewQueue();
  absl::Status EndStuckJobs(const JobQueue::Stuck& stuck, const v1::Result& result);

  absl::StatusOr<v1::Lease> Describe(const Attempt& attempt);
  absl::StatusOr<bool> DeservesRetry(const Attempt& attempt, const PendingJob& job,
                                     const v1::Result& result) const;
  absl::Status Retry(const Attempt& attempt, const v1::FinishAttemptRequest& request);
  absl::Status Accept(const Attempt& attempt, const PendingJob& job,
                      const v1::FinishAttemptRequest& request);
  // Ends an attempt that gave no result, and requeues its job unless that has had too many faults.
  absl::Status Abandon(const Attempt& attempt, Outcome outcome);

  absl::Status PutOnHold(const v1::Worker& worker, v1::WorkerState state, const std::string& reason,
                         const std::string& actor);
  // Learns from a result whether a worker is to blame for earlier ones.
  absl::Status JudgeWorkers(const Attempt& attempt, v1::JobStatus status);

  Database& database_;
  const SchedulerOptions options_;
  JobQueue queue_;
  WorkerRegistry fleet_;
  Leases leases_;
  FailureStreaks streaks_;
  std::optional<double> typical_seconds_;
  std::map<std::string, uint64_t> attempt_counts_ = {
      {"ok", 0}, {"failed", 0}, {"skipped", 0}, {"retried", 0}, {"lost", 0}, {"released", 0}};
  std::vector<JobKey> changed_;
  bool new_work_ = false;
};

}  // namespace tandem
