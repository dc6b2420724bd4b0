#include "server/coordinator.h"

#include <algorithm>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/ids.h"
#include "core/batch_rules.h"
#include "core/file_reference.h"
#include "core/matrix.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "google/protobuf/util/time_util.h"
#include "server/store/job_views.h"
#include "server/store/outputs.h"
#include "server/store/results.h"

namespace tandem {
namespace {

// A job that takes its workers down must not be passed round the fleet for ever.
constexpr int kMaxLostAttempts = 3;

absl::Status ShuttingDown() { return absl::UnavailableError("the coordinator is shutting down"); }

absl::Status Normalize(v1::SubmitBatchRequest& request) {
  if (request.project().empty()) request.set_project(kDefaultProject);
  const v1::Commit& commit = request.commit();
  for (const auto& [field, text] : {std::pair{"project", &request.project()},
                                    {"idempotency_key", &request.idempotency_key()},
                                    {"commit", &commit.id()},
                                    {"branch", &commit.branch()},
                                    {"parent", &commit.parent()}}) {
    ABSL_RETURN_IF_ERROR(CheckText(field, *text));
  }
  if (!google::protobuf::util::TimeUtil::IsTimestampValid(commit.time())) {
    return absl::InvalidArgumentError("commit time: is not within the years 1 to 9999");
  }
  if (!request.spec().override_files().empty()) {
    return absl::InvalidArgumentError("override_files: a client must read them into overrides");
  }
  ABSL_ASSIGN_OR_RETURN(*request.mutable_spec(), NormalizeBatch(request.spec()));
  return CheckFiles(request.spec(), request.files());
}

bool IsFinal(v1::JobStatus status) {
  return status == v1::JOB_STATUS_OK || status == v1::JOB_STATUS_FAILED ||
         status == v1::JOB_STATUS_SKIPPED;
}

absl::Status CheckResult(const v1::FinishAttemptRequest& request) {
  const v1::Result& result = request.result();
  if ((request.has_result() && !IsFinal(result.status())) ||
      !std::ranges::all_of(result.cases(), IsFinal, &v1::Result::status)) {
    return absl::InvalidArgumentError("result.status must be OK, FAILED or SKIPPED");
  }
  std::set<std::string> shapes = {result.shape()};
  for (const v1::Result& one : result.cases()) {
    if (!shapes.insert(one.shape()).second) {
      return absl::InvalidArgumentError("result.cases must each have a shape of their own");
    }
  }
  if (!std::ranges::all_of(request.artifacts(), StaysInsideFolder, &v1::Artifact::name)) {
    return absl::InvalidArgumentError("artifacts must have relative names, without '..'");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Open(DatabaseFile file,
                                                               CoordinatorOptions options) {
  ABSL_ASSIGN_OR_RETURN(Database writer, file.OpenForWriting());
  ABSL_ASSIGN_OR_RETURN(Database reader, file.OpenForReading());
  std::unique_ptr<Coordinator> coordinator(
      new Coordinator(std::move(file), std::move(writer), std::move(reader), std::move(options)));
  ABSL_RETURN_IF_ERROR(coordinator->Recover());
  return coordinator;
}

Coordinator::Coordinator(DatabaseFile file, Database writer, Database reader,
                         CoordinatorOptions options)
    : options_(std::move(options)),
      file_(std::move(file)),
      writer_(std::move(writer)),
      fleet_(options_.lease_duration),
      reader_(std::move(reader)) {}

absl::Status Coordinator::Recover() {
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const std::vector<PendingJob> queued, store::QueuedJobs(writer_));
  for (const PendingJob& job : queued) queue_.Add(job);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Attempt> running, store::RunningAttempts(writer_));
  for (const Attempt& attempt : running) fleet_.Grant(attempt, Now());
  ReviewQueue();
  return absl::OkStatus();
}

absl::StatusOr<v1::SubmitBatchResponse> Coordinator::SubmitBatch(v1::SubmitBatchRequest request) {
  ABSL_RETURN_IF_ERROR(Normalize(request));
  const std::vector<v1::JobSpec> jobs = ExpandMatrix(request.spec());

  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const auto repeat, store::FindRepeat(writer_, request));
  if (repeat) return *repeat;
  v1::SubmitBatchResponse response;
  response.set_batch_id(RandomId(10));
  response.set_job_count(jobs.size());
  ABSL_ASSIGN_OR_RETURN(const std::vector<PendingJob> pending, Commit([&](Database& database) {
                          return store::InsertBatch(database, response.batch_id(), request, jobs);
                        }));
  for (const PendingJob& job : pending) queue_.Add(job);
  ReviewQueue();
  job_queued_.SignalAll();
  LOG(INFO) << "batch " << response.batch_id() << " queued " << Counted(jobs.size(), "job");
  return response;
}

absl::StatusOr<v1::CancelBatchResponse> Coordinator::CancelBatch(
    const v1::CancelBatchRequest& request) {
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> cancelled, Commit([&](Database& database) {
                          return store::CancelJobs(database, request.batch_id());
                        }));
  ForgetCancelled(request.batch_id(), cancelled);
  v1::CancelBatchResponse response;
  response.set_cancelled_count(cancelled.size());
  return response;
}

absl::StatusOr<v1::SkipUnrunnableJobsResponse> Coordinator::SkipUnrunnableJobs(
    const v1::SkipUnrunnableJobsRequest& request) {
  const absl::MutexLock lock(mutex_);
  ABSL_RETURN_IF_ERROR(store::JobsOfBatch(writer_, request.batch_id()).status());
  ReviewQueue();
  v1::SkipUnrunnableJobsResponse response;
  for (const JobQueue::Stuck& stuck : queue_.FindStuck(
           Now(), [&](const auto& group) { return group.needs.batch_id == request.batch_id(); })) {
    ABSL_RETURN_IF_ERROR(
        EndStuckJobs(stuck, ResultOfError(v1::ERROR_KIND_UNSUPPORTED, stuck.reason)));
    response.set_skipped_count(response.skipped_count() + stuck.jobs.size());
  }
  return response;
}

absl::StatusOr<v1::ReadLogResponse> Coordinator::ReadLog(const v1::ReadLogRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(request.job_id()));
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const JobKey job, store::FindJob(writer_, id));
  v1::ReadLogResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_job(), ViewJob(job));
  const uint32_t attempts = response.job().attempts();
  if (request.attempt() > attempts) {
    return absl::NotFoundError(
        absl::StrCat("job ", id.ToString(), " has had ", Counted(attempts, "attempt")));
  }
  response.set_attempt(request.attempt() == 0 ? attempts : request.attempt());
  ABSL_ASSIGN_OR_RETURN(*response.mutable_data(),
                        store::ReadLog(writer_, job, response.attempt(), request.offset()));
  return response;
}

absl::StatusOr<v1::GetSamplesResponse> Coordinator::GetSamples(
    const v1::GetSamplesRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(request.job_id()));
  const absl::MutexLock lock(reader_mutex_);
  ABSL_ASSIGN_OR_RETURN(const JobKey job, store::FindJob(reader_, id));
  return store::LatestSamples(reader_, job);
}

absl::StatusOr<v1::GetJobResponse> Coordinator::GetJob(const v1::GetJobRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(request.job_id()));
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const JobKey job, store::FindJob(writer_, id));
  v1::GetJobResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_job(), ViewJob(job));
  ABSL_ASSIGN_OR_RETURN(*response.mutable_files(), store::FilesOfJob(writer_, job));
  return response;
}

absl::StatusOr<v1::GetArtifactsResponse> Coordinator::GetArtifacts(
    const v1::GetArtifactsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(request.job_id()));
  const absl::MutexLock lock(reader_mutex_);
  ABSL_ASSIGN_OR_RETURN(const JobKey job, store::FindJob(reader_, id));
  return store::LatestArtifacts(reader_, job);
}

absl::StatusOr<v1::ListResultsResponse> Coordinator::ListResults(
    const v1::ListResultsRequest& request) {
  const absl::MutexLock lock(reader_mutex_);
  return store::ListResults(reader_, request);
}

absl::StatusOr<v1::ListWorkersResponse> Coordinator::ListWorkers() {
  const absl::MutexLock lock(mutex_);
  std::vector<const v1::Worker*> workers = fleet_.Connected();
  std::ranges::stable_sort(workers, {}, [](const v1::Worker* worker) { return worker->name(); });
  v1::ListWorkersResponse response;
  for (const v1::Worker* worker : workers) {
    v1::WorkerStatus& status = *response.add_workers();
    *status.mutable_worker() = *worker;
    if (const HeldLease* lease = fleet_.LeaseOfWorker(worker->id())) {
      ABSL_ASSIGN_OR_RETURN(const v1::Job job, ViewJob(lease->attempt.job));
      status.set_job_id(job.id());
    }
  }
  return response;
}

absl::StatusOr<v1::AcquireLeaseResponse> Coordinator::AcquireLease(
    const v1::AcquireLeaseRequest& request, absl::Duration patience,
    const std::function<bool()>& caller_left) {
  constexpr absl::Duration kLookAgain = absl::Milliseconds(250);
  if (request.worker().id().empty() || request.request_id().empty()) {
    return absl::InvalidArgumentError("worker.id and request_id are required");
  }
  const Stopwatch waited;
  v1::AcquireLeaseResponse response;
  const absl::MutexLock lock(mutex_);
  while (!shutting_down_) {
    if (caller_left()) {
      fleet_.Disconnect(request.worker().id());
      return absl::CancelledError("the worker has gone");
    }
    Hear(request.worker());
    ABSL_ASSIGN_OR_RETURN(const std::optional<Attempt> attempt, TryToAssign(request));
    if (attempt) {
      fleet_.Grant(*attempt, Now());
      ABSL_ASSIGN_OR_RETURN(*response.mutable_lease(), store::LeaseOf(writer_, *attempt));
      *response.mutable_lease()->mutable_duration() =
          google::protobuf::util::TimeUtil::MillisecondsToDuration(
              absl::ToInt64Milliseconds(options_.lease_duration));
      LOG(INFO) << "job " << response.lease().job_id() << " attempt " << response.lease().attempt()
                << " goes to " << Printable(request.worker().name());
    }
    if (attempt || waited.Elapsed() >= patience) return response;
    job_queued_.WaitWithTimeout(&mutex_, kLookAgain);
  }
  return ShuttingDown();
}

absl::StatusOr<std::optional<Attempt>> Coordinator::TryToAssign(
    const v1::AcquireLeaseRequest& request) {
  if (const HeldLease* held = fleet_.LeaseOfWorker(request.worker().id())) {
    Attempt attempt = held->attempt;
    if (attempt.request_id == request.request_id()) return attempt;  // Our reply was lost.
    ABSL_RETURN_IF_ERROR(Abandon(attempt, Outcome::kLost));
  }
  const std::optional<PendingJob> job = queue_.Next(request.worker());
  if (!job) return std::nullopt;
  ABSL_ASSIGN_OR_RETURN(Attempt attempt, Commit([&](Database& database) {
                          return store::StartAttempt(database, job->key, RandomId(26), request);
                        }));
  queue_.Remove(*job);
  TellWatches({job->key});
  return attempt;
}

absl::StatusOr<v1::ReportProgressResponse> Coordinator::ReportProgress(
    const v1::ReportProgressRequest& request) {
  const absl::MutexLock lock(mutex_);
  if (!request.worker().id().empty()) Hear(request.worker());
  ABSL_ASSIGN_OR_RETURN(const auto attempt, store::FindAttempt(writer_, request.token()));
  v1::ReportProgressResponse response;
  if (!attempt || attempt->outcome != Outcome::kRunning) {
    response.set_stop(true);
    return response;
  }
  HeldLease& lease = fleet_.Grant(*attempt, Now());
  if (std::exchange(lease.activity, request.activity()) != request.activity()) {
    TellWatches({attempt->job});
  }
  if (!request.output().log().empty() || !request.output().samples().empty()) {
    ABSL_RETURN_IF_ERROR(Commit([&](Database& database) {
      return store::AppendOutput(database, *attempt, request.output());
    }));
  }
  return response;
}

absl::StatusOr<v1::FinishAttemptResponse> Coordinator::FinishAttempt(
    const v1::FinishAttemptRequest& request) {
  ABSL_RETURN_IF_ERROR(CheckResult(request));
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const auto attempt, store::FindAttempt(writer_, request.token()));
  if (!attempt) return absl::NotFoundError("this coordinator gave out no such lease");

  // A lease that ran out still counts if no other attempt has started: the work is done.
  const bool counts = request.has_result() && attempt->current;
  ABSL_ASSIGN_OR_RETURN(const PendingJob job, store::GetPendingJob(writer_, attempt->job));
  const bool ends_batch = counts && job.exit_on_accuracy_failure &&
                          request.result().accuracy().verdict() == v1::VERDICT_FAIL;
  std::vector<JobKey> cancelled;
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<JobKey> changed,
      Commit([&](Database& database) -> absl::StatusOr<std::vector<JobKey>> {
        ABSL_RETURN_IF_ERROR(store::AppendOutput(database, *attempt, request.output()));
        if (!counts) return std::vector<JobKey>();
        ABSL_RETURN_IF_ERROR(store::EndAttempt(database, *attempt, Outcome::kFinished));
        ABSL_RETURN_IF_ERROR(store::InsertArtifacts(database, *attempt, request));
        auto recorded = store::RecordResult(database, job.key, attempt->key, request.result());
        if (recorded.ok() && ends_batch) {
          ABSL_ASSIGN_OR_RETURN(cancelled, store::CancelJobs(database, job.needs.batch_id));
        }
        return recorded;
      }));
  if (counts) {
    fleet_.Revoke(job.key);
    queue_.Remove(job);
    TellWatches(changed);
    if (ends_batch) ForgetCancelled(job.needs.batch_id, cancelled);
  } else if (attempt->outcome == Outcome::kRunning) {
    ABSL_RETURN_IF_ERROR(Abandon(*attempt, Outcome::kReleased));
  }
  v1::FinishAttemptResponse response;
  response.set_counted(counts || attempt->outcome == Outcome::kFinished);
  return response;
}

absl::Status Coordinator::Tick() {
  const absl::MutexLock lock(mutex_);
  fleet_.DisconnectSilent(Now());
  for (const Attempt& attempt : fleet_.Expired(Now())) {
    ABSL_RETURN_IF_ERROR(Abandon(attempt, Outcome::kLost));
  }
  ReviewQueue();
  if (options_.embedded) return absl::OkStatus();
  for (const JobQueue::Stuck& stuck :
       queue_.FindStuck(Now(), [](const auto& group) { return group.timed_out; })) {
    const std::string message = absl::StrCat("gave up after ", absl::FormatDuration(stuck.timeout),
                                             " (queue_timeout_seconds): ", stuck.reason);
    ABSL_RETURN_IF_ERROR(EndStuckJobs(
        stuck, stuck.unmet_requirement ? ResultOfError(v1::ERROR_KIND_UNSUPPORTED, stuck.reason)
                                       : ResultOfError(v1::ERROR_KIND_INFRA, message)));
  }
  return absl::OkStatus();
}

void Coordinator::BeginShutdown() {
  const absl::MutexLock lock(mutex_);
  shutting_down_ = true;
  job_queued_.SignalAll();
  job_changed_.SignalAll();
}

absl::Status Coordinator::Abandon(const Attempt& attempt, Outcome outcome) {
  ABSL_ASSIGN_OR_RETURN(const PendingJob job, store::GetPendingJob(writer_, attempt.job));
  bool requeue = true;
  ABSL_RETURN_IF_ERROR(Commit([&](Database& database) -> absl::Status {
    ABSL_RETURN_IF_ERROR(store::EndAttempt(database, attempt, outcome));
    ABSL_ASSIGN_OR_RETURN(const int64_t lost, store::CountLostAttempts(database, job.key));
    requeue = lost < kMaxLostAttempts;
    if (requeue) return store::SetJobStatus(database, job.key, v1::JOB_STATUS_QUEUED);
    const std::string message = absl::StrCat("its worker died or fell silent ", lost, " times");
    return store::RecordResult(database, job.key, attempt.key,
                               ResultOfError(v1::ERROR_KIND_INFRA, message))
        .status();
  }));
  LOG_IF(WARNING, outcome == Outcome::kLost)
      << "worker " << Printable(attempt.worker_id) << " lost a job of batch " << job.needs.batch_id;
  fleet_.Revoke(job.key);
  if (requeue) queue_.Add(job);
  job_queued_.SignalAll();
  TellWatches({job.key});
  return absl::OkStatus();
}

absl::Status Coordinator::EndStuckJobs(const JobQueue::Stuck& stuck, const v1::Result& result) {
  ABSL_RETURN_IF_ERROR(Commit([&](Database& database) -> absl::Status {
    for (const JobKey key : stuck.jobs) {
      ABSL_RETURN_IF_ERROR(store::RecordResult(database, key, std::nullopt, result).status());
    }
    return absl::OkStatus();
  }));
  queue_.RemoveGroup(stuck.needs);
  TellWatches(stuck.jobs);
  return absl::OkStatus();
}

void Coordinator::ForgetCancelled(const std::string& batch_id,
                                  const std::vector<JobKey>& cancelled) {
  queue_.RemoveBatch(batch_id);
  for (const JobKey job : cancelled) fleet_.Revoke(job);
  TellWatches(cancelled);
}

void Coordinator::Hear(const v1::Worker& worker) {
  if (!fleet_.Hear(worker, Now())) return;
  LOG(INFO) << "worker " << Printable(worker.name()) << " connected, with "
            << Printable(worker.device().name());
  ReviewQueue();
}

void Coordinator::ReviewQueue() { TellWatches(queue_.Review(fleet_.Connected(), Now())); }

absl::StatusOr<v1::Job> Coordinator::ViewJob(JobKey key) {
  ABSL_ASSIGN_OR_RETURN(v1::Job job, store::GetJob(writer_, key));
  if (const HeldLease* lease = fleet_.LeaseOfJob(key)) job.set_activity(lease->activity);
  if (job.status() == v1::JOB_STATUS_QUEUED) {
    job.set_waiting_reason(queue_.WaitingReason(Needs::Of(job.batch_id(), job.spec())));
  }
  return job;
}

void Coordinator::TellWatches(const std::vector<JobKey>& changed) {
  if (changed.empty()) return;
  for (Watch* watch : watches_) {
    for (const JobKey job : changed) {
      if (job >= watch->first_ && job <= watch->last_) watch->changed_.insert(job);
    }
  }
  job_changed_.SignalAll();
}

absl::StatusOr<std::unique_ptr<Coordinator::Watch>> Coordinator::WatchBatch(
    const std::string& batch_id) {
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> jobs, store::JobsOfBatch(writer_, batch_id));
  std::unique_ptr<Watch> watch(new Watch(*this, jobs));
  watches_.insert(watch.get());
  return watch;
}

Coordinator::Watch::Watch(Coordinator& coordinator, const std::vector<JobKey>& jobs)
    : coordinator_(coordinator),
      unsent_(jobs.begin(), jobs.end()),
      unfinished_(unsent_),
      first_(jobs.front()),
      last_(jobs.back()) {}

Coordinator::Watch::~Watch() {
  const absl::MutexLock lock(coordinator_.mutex_);
  coordinator_.watches_.erase(this);
}

absl::StatusOr<v1::WatchBatchResponse> Coordinator::Watch::Next(absl::Duration patience) {
  constexpr int kMaxJobsInReply = 100;
  const Stopwatch waited;
  const absl::MutexLock lock(coordinator_.mutex_);
  while (unsent_.empty() && changed_.empty() && waited.Elapsed() < patience) {
    if (coordinator_.shutting_down_) return ShuttingDown();
    coordinator_.job_changed_.WaitWithTimeout(&coordinator_.mutex_, patience - waited.Elapsed());
  }
  v1::WatchBatchResponse response;
  std::set<JobKey>& due = unsent_.empty() ? changed_ : unsent_;
  size_t bytes = 0;
  while (!due.empty() && response.jobs_size() < kMaxJobsInReply && bytes < store::kFullReplyBytes) {
    const JobKey key = due.extract(due.begin()).value();
    changed_.erase(key);
    v1::Job& job = *response.add_jobs();
    ABSL_ASSIGN_OR_RETURN(job, coordinator_.ViewJob(key));
    bytes += job.ByteSizeLong();
    if (HasEnded(job.status())) unfinished_.erase(key);
  }
  response.set_complete(unsent_.empty());
  finished_ = unfinished_.empty() && changed_.empty();
  return response;
}

}  // namespace tandem
