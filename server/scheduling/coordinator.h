#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/scheduling/pending_lease_requests.h"
#include "server/scheduling/scheduler.h"
#include "server/store/database/reader_pool.h"

namespace tandem {

struct CoordinatorOptions {
  SchedulerOptions scheduler;
  // Told how long each commit that wrote something took.
  std::function<void(absl::Duration)> on_commit;
};

// A scheduler and its database, for many threads. Nobody hears of a change until it is durable.
// Workers' calls that arrive together share one transaction, and so one wait for the disk.
class Coordinator final : public DatabaseAccess {
 public:
  class Watch;

  static absl::StatusOr<std::unique_ptr<Coordinator>> Open(DatabaseFile file,
                                                           CoordinatorOptions options);
  ~Coordinator() override;

  bool embedded() const { return options_.scheduler.embedded; }
  const DatabaseFile& file() const { return file_; }
  // False from a failed commit until the database takes a write again.
  bool writable() const { return writable_; }

  absl::Status Read(Body body) override { return readers_.Read(body); }
  absl::Status Write(Body body) override;

  // Calls `change` with the scheduler, and returns its StatusOr once that is durable.
  template <typename Change>
  std::invoke_result_t<Change, Scheduler&> Mutate(const Change& change) {
    std::invoke_result_t<Change, Scheduler&> answer;
    const absl::Status committed = Commit([&](State& desk) { answer = change(desk.scheduler); });
    return committed.ok() ? std::move(answer) : committed;
  }

  // The same for one that writes nothing, and may return anything.
  template <typename Question>
  auto WithLock(const Question& question) {
    const absl::MutexLock lock(mutex_);
    return question(desk_.scheduler);
  }

  // These return at once. `done` is called on another thread, and the request must last until then.
  void AcquireLease(const v1::AcquireLeaseRequest& request, Caller caller, absl::Duration patience,
                    Done<v1::AcquireLeaseResponse> done);
  void ReportProgress(const v1::ReportProgressRequest& request, Caller caller,
                      Done<v1::ReportProgressResponse> done);
  void FinishAttempt(const v1::FinishAttemptRequest& request, Caller caller,
                     Done<v1::FinishAttemptResponse> done);
  // The caller of an AcquireLease has hung up.
  void Withdraw(std::string worker_id, std::string request_id);

  // Returns the job as clients see it. The database is read outside the lock.
  absl::StatusOr<v1::Job> ViewJob(JobKey key);
  absl::StatusOr<std::unique_ptr<Watch>> WatchBatch(const std::string& batch_id);

  // Acts on the passing of time.
  absl::Status Tick();

  // Stops everything while `replace` changes the database's contents, outside any transaction.
  absl::Status ReplaceContents(Body replace);

  // Ends every wait, now and later, with UNAVAILABLE.
  void BeginShutdown();

 private:
  // All that a step works on.
  struct State {
    State(Database writer, const SchedulerOptions& options)
        : database(std::move(writer)), scheduler(database, options), waiting(scheduler, replies) {}

    Database database;
    Scheduler scheduler;
    Replies replies;
    PendingLeaseRequests waiting;
    // The scheduler's memory may differ from the store.
    bool stale = true;
  };
  using Step = absl::AnyInvocable<void(State&)>;

  Coordinator(DatabaseFile file, Database writer, CoordinatorOptions options);

  // Runs `steps` in one transaction, whether or not that could begin, and then sends the replies.
  absl::Status Commit(absl::FunctionRef<void(State&)> steps) ABSL_LOCKS_EXCLUDED(mutex_);
  absl::Status CommitLocked(absl::FunctionRef<void(State&)> steps)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // After a failed commit, refuses everything until a probe gets through, as each further failure
  // would mean loading the queue again.
  absl::Status GetReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status LoadIfStale() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void TellWatches() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Post(Step step) ABSL_LOCKS_EXCLUDED(inbox_mutex_);
  void WorkThroughInbox() ABSL_LOCKS_EXCLUDED(inbox_mutex_, mutex_);

  const CoordinatorOptions options_;
  const DatabaseFile file_;
  ReaderPool readers_{file_};
  std::atomic<bool> writable_ = true;

  absl::Mutex mutex_;
  State desk_ ABSL_GUARDED_BY(mutex_);
  std::set<Watch*> watches_ ABSL_GUARDED_BY(mutex_);
  absl::Status refusal_ ABSL_GUARDED_BY(mutex_);
  absl::Duration refused_at_ ABSL_GUARDED_BY(mutex_);
  bool shutting_down_ ABSL_GUARDED_BY(mutex_) = false;

  absl::Mutex inbox_mutex_;
  absl::CondVar posted_;
  std::vector<Step> inbox_ ABSL_GUARDED_BY(inbox_mutex_);
  bool inbox_closed_ ABSL_GUARDED_BY(inbox_mutex_) = false;
  std::thread inbox_thread_;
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
  Watch(Coordinator& coordinator, std::string batch_id, const std::vector<JobKey>& jobs);

  // Waits until a job needs to be sent, and makes `unsent_` name the next jobs to send.
  absl::Status WaitForJobs(absl::Duration timeout);

  Coordinator& coordinator_;
  const std::string batch_id_;
  // A batch's keys are consecutive.
  const JobKey first_;
  const JobKey last_;

  // The coordinator uses these three too, under its mutex.
  std::set<JobKey> changed_;
  bool outdated_ = false;
  absl::CondVar news_;

  std::set<JobKey> unsent_;
  std::set<JobKey> unfinished_;
  // Every job has been sent at least once.
  bool complete_ = false;
  bool finished_ = false;
  std::optional<Stopwatch> since_forecast_;
  std::optional<absl::Time> expected_finish_;
};

}  // namespace tandem
