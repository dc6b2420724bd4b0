#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/stopwatch.h"
#include "server/fleet.h"
#include "server/job_queue.h"
#include "server/store/reader_pool.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

struct CoordinatorOptions {
  absl::Duration lease_duration = absl::Seconds(30);
  // An embedded coordinator's jobs wait for a command to start their workers, so never time out.
  bool embedded = false;
  std::function<absl::Duration()> monotonic_now = MonotonicNow;
};

// The life of every job, without gRPC and without threads of its own. Each change is committed to
// the store before memory follows, so what a caller has been told survives a crash. The methods
// named like RPCs are specified in proto/. Thread-safe.
class Coordinator final : public DatabaseAccess {
 public:
  class Watch;

  template <typename Step>
  std::invoke_result_t<Step, Database&> Commit(const Step& body) {
    return writer_.Transaction([&] { return body(writer_); });
  }

  static absl::StatusOr<std::unique_ptr<Coordinator>> Open(DatabaseFile file,
                                                           CoordinatorOptions options);

  const CoordinatorOptions& options() const { return options_; }

  absl::StatusOr<v1::SubmitBatchResponse> SubmitBatch(v1::SubmitBatchRequest request);
  absl::StatusOr<v1::CancelBatchResponse> CancelBatch(const v1::CancelBatchRequest& request);
  absl::StatusOr<v1::SkipUnrunnableJobsResponse> SkipUnrunnableJobs(
      const v1::SkipUnrunnableJobsRequest& request);
  absl::StatusOr<v1::ReadLogResponse> ReadLog(const v1::ReadLogRequest& request);
  absl::StatusOr<v1::GetSamplesResponse> GetSamples(const v1::GetSamplesRequest& request);
  absl::StatusOr<v1::GetJobResponse> GetJob(const v1::GetJobRequest& request);
  absl::StatusOr<v1::GetArtifactsResponse> GetArtifacts(const v1::GetArtifactsRequest& request);
  absl::StatusOr<v1::ListResultsResponse> ListResults(const v1::ListResultsRequest& request);
  absl::StatusOr<v1::ListWorkersResponse> ListWorkers();
  absl::StatusOr<std::unique_ptr<Watch>> WatchBatch(const std::string& batch_id);

  // Waits up to `patience` for a job, unless `caller_left` turns true.
  absl::StatusOr<v1::AcquireLeaseResponse> AcquireLease(const v1::AcquireLeaseRequest& request,
                                                        absl::Duration patience,
                                                        const std::function<bool()>& caller_left);
  absl::StatusOr<v1::ReportProgressResponse> ReportProgress(
      const v1::ReportProgressRequest& request);
  absl::StatusOr<v1::FinishAttemptResponse> FinishAttempt(const v1::FinishAttemptRequest& request);

  absl::Status Read(Body body) override { return readers_.Read(body); }
  absl::Status Write(Body body) override {
    const absl::MutexLock lock(mutex_);
    return Commit(body);
  }

  // Acts on the passing of time: silent workers, expired leases and queue timeouts.
  absl::Status Tick();

  // Ends every wait, now and later, with UNAVAILABLE.
  void BeginShutdown();

 private:
  Coordinator(DatabaseFile file, Database writer, Database reader, CoordinatorOptions options);

  absl::Status Recover();
  absl::StatusOr<std::optional<Attempt>> TryToAssign(const v1::AcquireLeaseRequest& request)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Ends an attempt that gave no result, and requeues its job unless that has been lost too often.
  absl::Status Abandon(const Attempt& attempt, Outcome outcome)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status EndStuckJobs(const JobQueue::Stuck& stuck, const v1::Result& result)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetCancelled(const std::string& batch_id, const std::vector<JobKey>& cancelled)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Hear(const v1::Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReviewQueue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<v1::Job> ViewJob(JobKey key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TellWatches(const std::vector<JobKey>& changed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Duration Now() const { return options_.monotonic_now(); }

  const CoordinatorOptions options_;
  const DatabaseFile file_;
  ReaderPool readers_{file_};

  absl::Mutex mutex_;
  Database writer_ ABSL_GUARDED_BY(mutex_);
  JobQueue queue_ ABSL_GUARDED_BY(mutex_);
  Fleet fleet_ ABSL_GUARDED_BY(mutex_);
  std::set<Watch*> watches_ ABSL_GUARDED_BY(mutex_);
  bool shutting_down_ ABSL_GUARDED_BY(mutex_) = false;
  absl::CondVar job_queued_;
  absl::CondVar job_changed_;

  // A connection of its own, so that a long query holds up no lease.
  absl::Mutex reader_mutex_;
  Database reader_ ABSL_GUARDED_BY(reader_mutex_);
};

// One client's view of a batch: every job at first, then those that change.
class Coordinator::Watch {
 public:
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  // Some of the jobs that are new to this watch, waiting up to `patience` for there to be any.
  absl::StatusOr<v1::WatchBatchResponse> Next(absl::Duration patience);

  // Every job has ended, and Next has said so.
  bool finished() const { return finished_; }

 private:
  friend class Coordinator;
  Watch(Coordinator& coordinator, const std::vector<JobKey>& jobs);

  Coordinator& coordinator_;
  // All three are guarded by the coordinator's mutex.
  std::set<JobKey> unsent_;
  std::set<JobKey> changed_;
  std::set<JobKey> unfinished_;
  // A batch's keys are consecutive.
  JobKey first_;
  JobKey last_;
  bool finished_ = false;
};

}  // namespace tandem
