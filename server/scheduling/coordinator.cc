#include "server/scheduling/coordinator.h"

#include <algorithm>
#include <span>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/batch/vocabulary.h"
#include "server/rpc/request_checks.h"
#include "server/store/scheduling/job_views.h"

namespace tandem {

absl::StatusOr<std::unique_ptr<Coordinator>> Coordinator::Open(DatabaseFile file,
                                                               CoordinatorOptions options) {
  ABSL_ASSIGN_OR_RETURN(Database writer, file.OpenForWriting());
  std::unique_ptr<Coordinator> coordinator(
      new Coordinator(std::move(file), std::move(writer), std::move(options)));
  ABSL_RETURN_IF_ERROR(coordinator->Commit([](State&) {}));
  return coordinator;
}

Coordinator::Coordinator(DatabaseFile file, Database writer, CoordinatorOptions options)
    : options_(std::move(options)),
      file_(std::move(file)),
      desk_(std::move(writer), options_.scheduler),
      inbox_thread_([this] { WorkThroughInbox(); }) {}

Coordinator::~Coordinator() {
  BeginShutdown();
  {
    const absl::MutexLock lock(inbox_mutex_);
    inbox_closed_ = true;
    posted_.Signal();
  }
  inbox_thread_.join();
}

absl::Status Coordinator::Write(Body body) {
  absl::Status status;
  ABSL_RETURN_IF_ERROR(Commit([&](State& desk) {
    status = desk.database.Transaction([&] { return body(desk.database); });
  }));
  return status;
}

void Coordinator::AcquireLease(const v1::AcquireLeaseRequest& request, Caller caller,
                               absl::Duration patience, Done<v1::AcquireLeaseResponse> done) {
  if (const absl::Status checked = Check(request); !checked.ok()) return done(checked);
  Post([&request, caller = std::move(caller), patience,
        done = std::move(done)](State& desk) mutable {
    desk.waiting.Enter(
        {&request, std::move(caller), desk.scheduler.Now() + patience, std::move(done)});
  });
}

void Coordinator::ReportProgress(const v1::ReportProgressRequest& request, Caller caller,
                                 Done<v1::ReportProgressResponse> done) {
  Post([&request, caller = std::move(caller), done = std::move(done)](State& desk) mutable {
    AddReply(desk.replies, std::move(done), desk.scheduler.ReportProgress(request, caller));
  });
}

void Coordinator::FinishAttempt(const v1::FinishAttemptRequest& request, Caller caller,
                                Done<v1::FinishAttemptResponse> done) {
  if (const absl::Status checked = Check(request); !checked.ok()) return done(checked);
  Post([&request, caller = std::move(caller), done = std::move(done)](State& desk) mutable {
    AddReply(desk.replies, std::move(done), desk.scheduler.FinishAttempt(request, caller));
  });
}

void Coordinator::Withdraw(std::string worker_id, std::string request_id) {
  Post([worker_id = std::move(worker_id), request_id = std::move(request_id)](State& desk) {
    desk.waiting.Leave(worker_id, request_id);
  });
}

absl::Status Coordinator::Tick() {
  absl::Status status;
  ABSL_RETURN_IF_ERROR(Commit([&](State& desk) {
    desk.waiting.Tick();
    status = desk.scheduler.Tick();
  }));
  return status;
}

absl::Status Coordinator::ReplaceContents(Body replace) {
  const absl::MutexLock lock(mutex_);
  ABSL_RETURN_IF_ERROR(replace(desk_.database));
  for (Watch* watch : watches_) {
    watch->outdated_ = true;
    watch->news_.Signal();
  }
  desk_.stale = true;
  return LoadIfStale();
}

void Coordinator::BeginShutdown() {
  Commit([](State& desk) { desk.waiting.Close(); }).IgnoreError();
  const absl::MutexLock lock(mutex_);
  shutting_down_ = true;
  for (Watch* watch : watches_) watch->news_.Signal();
}

absl::Status Coordinator::Commit(absl::FunctionRef<void(State&)> steps) {
  absl::Status committed;
  Replies replies;
  {
    const absl::MutexLock lock(mutex_);
    committed = CommitLocked(steps);
    replies.swap(desk_.replies);
  }
  for (auto& reply : replies) reply(committed);
  return committed;
}

absl::Status Coordinator::CommitLocked(absl::FunctionRef<void(State&)> steps) {
  const absl::Status ready = GetReady();
  Database& database = desk_.database;
  database.BeginGroup(ready);
  steps(desk_);
  if (desk_.scheduler.TakeNewWork() && ready.ok()) desk_.waiting.Dispatch();
  const bool wrote = database.HasUncommittedWrites();
  const Stopwatch committing;
  absl::Status committed = database.EndGroup();
  if (committed.ok() && wrote && options_.on_commit) options_.on_commit(committing.Elapsed());
  if (ready.ok() && !committed.ok()) {
    LOG(ERROR) << committed.message();
    refusal_ = committed;
    refused_at_ = desk_.scheduler.Now();
    writable_ = false;
    desk_.stale = true;
    LoadIfStale().IgnoreError();
  }
  TellWatches();
  return committed;
}

absl::Status Coordinator::GetReady() {
  constexpr absl::Duration kProbeEvery = absl::Seconds(1);
  if (!refusal_.ok()) {
    if (desk_.scheduler.Now() - refused_at_ < kProbeEvery) return refusal_;
    refused_at_ = desk_.scheduler.Now();
    ABSL_RETURN_IF_ERROR(desk_.database.Touch());
    LOG(INFO) << "the database takes writes again";
    refusal_ = absl::OkStatus();
    writable_ = true;
    // Loading gives a whole lease to each worker that has been waiting with a result.
    desk_.stale = true;
  }
  return LoadIfStale();
}

absl::Status Coordinator::LoadIfStale() {
  if (!desk_.stale) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(desk_.scheduler.Load());
  desk_.stale = false;
  return absl::OkStatus();
}

void Coordinator::TellWatches() {
  std::vector<JobKey> changed = desk_.scheduler.TakeChangedJobs();
  if (changed.empty() || watches_.empty()) return;
  std::ranges::sort(changed);
  for (Watch* watch : watches_) {
    const auto first = std::ranges::lower_bound(changed, watch->first_);
    const auto end = std::ranges::upper_bound(changed, watch->last_);
    watch->changed_.insert(first, end);
    if (first != end) watch->news_.Signal();
  }
}

void Coordinator::Post(Step step) {
  const absl::MutexLock lock(inbox_mutex_);
  inbox_.push_back(std::move(step));
  posted_.Signal();
}

void Coordinator::WorkThroughInbox() {
  // Bounds the time for which its first caller, and any client, waits for the rest.
  constexpr size_t kMaxInGroup = 64;
  while (true) {
    std::vector<Step> steps;
    {
      const absl::MutexLock lock(inbox_mutex_);
      while (inbox_.empty() && !inbox_closed_) posted_.Wait(&inbox_mutex_);
      if (inbox_.empty()) return;
      steps.swap(inbox_);
    }
    for (std::span rest(steps); !rest.empty();) {
      const std::span group = rest.first(std::min(rest.size(), kMaxInGroup));
      rest = rest.subspan(group.size());
      Commit([&](State& desk) {
        for (Step& step : group) step(desk);
      }).IgnoreError();
    }
  }
}

absl::StatusOr<v1::Job> Coordinator::ViewJob(JobKey key) {
  ABSL_ASSIGN_OR_RETURN(v1::Job job, ReadFrom(*this, store::GetJob, key));
  WithLock([&](const Scheduler& scheduler) { scheduler.AddLiveState(key, job); });
  return job;
}

absl::StatusOr<std::unique_ptr<Coordinator::Watch>> Coordinator::WatchBatch(
    const std::string& batch_id) {
  const absl::MutexLock lock(mutex_);
  ABSL_ASSIGN_OR_RETURN(const auto jobs, store::JobsOfBatch(desk_.database, batch_id));
  std::unique_ptr<Watch> watch(new Watch(*this, batch_id, jobs));
  watches_.insert(watch.get());
  return watch;
}

Coordinator::Watch::Watch(Coordinator& coordinator, std::string batch_id,
                          const std::vector<JobKey>& jobs)
    : coordinator_(coordinator),
      batch_id_(std::move(batch_id)),
      first_(jobs.front()),
      last_(jobs.back()),
      unsent_(jobs.begin(), jobs.end()),
      unfinished_(unsent_) {}

Coordinator::Watch::~Watch() {
  const absl::MutexLock lock(coordinator_.mutex_);
  coordinator_.watches_.erase(this);
}

absl::Status Coordinator::Watch::WaitForJobs(absl::Duration timeout) {
  const Stopwatch waited;
  const absl::MutexLock lock(coordinator_.mutex_);
  while (unsent_.empty() && changed_.empty() && !outdated_ && waited.Elapsed() < timeout) {
    if (coordinator_.shutting_down_) return ShuttingDown();
    news_.WaitWithTimeout(&coordinator_.mutex_, timeout - waited.Elapsed());
  }
  if (unsent_.empty()) unsent_.swap(changed_);
  // An unsent job is read after this point, so that read includes the job's changes so far.
  std::erase_if(changed_, [&](JobKey key) { return unsent_.contains(key); });
  return absl::OkStatus();
}

absl::StatusOr<v1::WatchBatchResponse> Coordinator::Watch::Next(absl::Duration timeout) {
  constexpr size_t kMaxJobsInReply = 100;
  constexpr absl::Duration kForecastEvery = absl::Seconds(5);
  ABSL_RETURN_IF_ERROR(WaitForJobs(timeout));

  // Read the jobs outside the lock, so that a large batch does not delay leases and heartbeats.
  v1::WatchBatchResponse response;
  std::vector<JobKey> keys;
  const auto read_jobs = [&](Database& database) -> absl::Status {
    size_t bytes = 0;
    while (!unsent_.empty() && keys.size() < kMaxJobsInReply && bytes < store::kFullReplyBytes) {
      const JobKey key = keys.emplace_back(unsent_.extract(unsent_.begin()).value());
      v1::Job& job = *response.add_jobs();
      ABSL_ASSIGN_OR_RETURN(job, store::GetJob(database, key));
      bytes += job.ByteSizeLong();
      unfinished_.erase(key);
      if (!HasEnded(job.status())) unfinished_.insert(key);
    }
    return absl::OkStatus();
  };
  const absl::Status read = unsent_.empty() ? absl::OkStatus() : coordinator_.Read(read_jobs);

  const absl::MutexLock lock(coordinator_.mutex_);
  if (outdated_) return absl::UnavailableError("the database has been restored");
  ABSL_RETURN_IF_ERROR(read);
  const Scheduler& scheduler = coordinator_.desk_.scheduler;
  for (int i = 0; i < response.jobs_size(); ++i) {
    scheduler.AddLiveState(keys[i], *response.mutable_jobs(i));
  }
  complete_ |= unsent_.empty();
  response.set_complete(complete_);
  finished_ = unfinished_.empty() && unsent_.empty() && changed_.empty();
  if (!since_forecast_ || since_forecast_->Elapsed() > kForecastEvery) {
    const std::optional<absl::Duration> left = scheduler.TimeToFinish(batch_id_);
    expected_finish_ = left ? std::optional(absl::Now() + *left) : std::nullopt;
    since_forecast_.emplace();
  }
  if (expected_finish_ && !finished_) {
    response.mutable_expected_finish_time()->set_seconds(absl::ToUnixSeconds(*expected_finish_));
  }
  return response;
}

}  // namespace tandem
