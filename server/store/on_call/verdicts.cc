#include "server/store/on_call/verdicts.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/text/text.h"
#include "core/worker_health/worker_key.h"
#include "nlohmann/json.hpp"
#include "server/store/scheduling/attempts.h"
#include "server/store/scheduling/job_views.h"

namespace tandem::store {
namespace {

constexpr int kMaxJobsNamed = 1000;
constexpr int kMaxEarlierFailures = 20;
constexpr size_t kMaxMessageLength = 300;
// A worker's record covers this many jobs on each side of an attempt.
constexpr int kNearestJobs = 5;
// No index leads from a worker to its attempts, so only this many of the fleet's are searched.
constexpr int64_t kNearbyAttempts = 1000;
constexpr int64_t kRecentAttempts = 100'000;

struct PastRuns {
  std::vector<JobRun> runs;
  google::protobuf::RepeatedPtrField<v1::EarlierFailure> earlier_failures;
};

std::string DeviceNameOf(const v1::Worker& worker) {
  const v1::Device& device = worker.device();
  return absl::StrCat(device.name(), device.partition().empty() ? "" : " ", device.partition());
}

absl::Status AddRun(const Row& row, PastRuns& past) {
  v1::Result result;
  v1::Worker worker;
  v1::JobSpec spec;
  ABSL_RETURN_IF_ERROR(row.Parse(0, result));
  const bool attempted = !row.IsNull(2);
  if (attempted) {
    ABSL_RETURN_IF_ERROR(row.Parse(4, worker));
    ABSL_RETURN_IF_ERROR(row.Parse(5, spec));
  }
  const bool failed = result.status() == v1::JOB_STATUS_FAILED;
  if (failed && row.Int(1) == 0) {
    if (past.earlier_failures.size() == kMaxEarlierFailures) {
      past.earlier_failures.DeleteSubrange(0, 1);
    }
    const std::string_view message = result.error().message();
    v1::EarlierFailure& failure = *past.earlier_failures.Add();
    failure.set_attempt(row.Int(3));
    failure.set_worker(worker.name());
    failure.set_kind(result.error().kind());
    failure.set_message(
        ToValidUtf8(message.substr(0, message.find('\n')).substr(0, kMaxMessageLength)));
  }
  if (!attempted) return absl::OkStatus();
  const auto torch = result.conditions().find("torch");
  past.runs.push_back({.worker_key = WorkerKey(worker),
                       .worker_name = worker.name(),
                       .failed = failed,
                       .error = result.error().kind(),
                       .commit = spec.candidate().commit(),
                       .torch = torch == result.conditions().end() ? "" : torch->second,
                       .device = DeviceNameOf(worker),
                       .attempt = row.Int(2)});
  return absl::OkStatus();
}

absl::StatusOr<PastRuns> RunsOf(Database& database, JobKey job) {
  PastRuns past;
  ABSL_RETURN_IF_ERROR(
      database.ForEach(absl::StrCat(R"(SELECT r.detail, r.counted, a.id, a.number, a.worker, a.spec
                      FROM results r LEFT JOIN attempts a ON a.id = r.attempt_id
                      WHERE r.case_number = 0 AND r.status != 'skipped' AND r.id IN )",
                                    kResultsOfJob, " ORDER BY r.id"),
                       {job}, [&](const Row& row) { return AddRun(row, past); }));
  return past;
}

absl::StatusOr<v1::JobVerdict> VerdictOf(Database& database, JobKey job) {
  ABSL_ASSIGN_OR_RETURN(PastRuns past, RunsOf(database, job));
  ABSL_ASSIGN_OR_RETURN(const WorkerRecord record,
                        RecordOfSuspect(database, RunsOnFailingDevices(past.runs)));
  v1::JobVerdict verdict = VerdictOfRuns(past.runs, record);
  verdict.mutable_earlier_failures()->Swap(&past.earlier_failures);
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT b.public_id, j.position, j.status IN ('queued', 'running'), x.called_off
         FROM jobs j JOIN batches b ON b.id = j.batch_id LEFT JOIN reruns x ON x.job_id = j.id
         WHERE j.id = ?)",
      {job}, [&](const Row& row) {
        verdict.set_job_id(JobIdAt(row, 0));
        verdict.set_unfinished(row.Int(2) != 0);
        verdict.set_not_rerun(row.Text(3));
      }));
  return verdict;
}

absl::StatusOr<std::vector<JobKey>> RequestedJobs(Database& database,
                                                  const v1::GetVerdictsRequest& request) {
  if (request.batch_id().empty() == request.job_ids().empty() ||
      request.job_ids_size() > kMaxJobsNamed) {
    return absl::InvalidArgumentError("give either a batch_id or up to 1,000 job_ids");
  }
  if (!request.batch_id().empty()) {
    ABSL_ASSIGN_OR_RETURN(const int64_t batch, FindBatch(database, request.batch_id()));
    return database.ListInts(
        R"(SELECT id FROM jobs j WHERE batch_id = ? AND (
                         EXISTS (SELECT 1 FROM reruns WHERE job_id = j.id) OR
                         EXISTS (SELECT 1 FROM results WHERE job_id = j.id AND NOT counted))
                       ORDER BY position)",
        {batch});
  }
  std::vector<JobKey> jobs;
  for (const std::string& text : request.job_ids()) {
    ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(text));
    ABSL_ASSIGN_OR_RETURN(jobs.emplace_back(), FindJob(database, id));
  }
  return jobs;
}

}  // namespace

absl::StatusOr<v1::GetVerdictsResponse> GetVerdicts(Database& database,
                                                    const v1::GetVerdictsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> jobs, RequestedJobs(database, request));
  v1::GetVerdictsResponse response;
  for (const JobKey job : jobs) {
    ABSL_ASSIGN_OR_RETURN(*response.add_verdicts(), VerdictOf(database, job));
  }
  return response;
}

absl::StatusOr<WorkerRecord> RecordOfSuspect(Database& database, const std::vector<JobRun>& runs) {
  const JobRun* failure = FailureOnOnlyOneWorker(runs);
  if (failure == nullptr) return WorkerRecord();
  return WorkerRecords(database, std::nullopt).Around(failure->attempt);
}

absl::StatusOr<WorkerRecord> WorkerRecords::Around(int64_t attempt) {
  JobKey own_job = 0;
  v1::Worker worker;
  ABSL_RETURN_IF_ERROR(database_.ForEach("SELECT job_id, worker FROM attempts WHERE id = ?",
                                         {attempt}, [&](const Row& row) {
                                           own_job = row.Int(0);
                                           return row.Parse(1, worker);
                                         }));
  ABSL_RETURN_IF_ERROR(LoadAttemptsNear(attempt));
  WorkerHistory& history = workers_[WorkerKey(worker)];
  history.suspect = {.worker_key = WorkerKey(worker), .device = DeviceNameOf(worker)};

  std::set<JobKey> nearest;
  const auto add_nearest = [&](auto entry, const auto& end) {
    for (int left = kNearestJobs; left > 0 && entry != end; ++entry) {
      if (std::abs(entry->first - attempt) > kNearbyAttempts) break;
      if (entry->second != own_job && nearest.insert(entry->second).second) --left;
    }
  };
  const auto later = history.job_by_attempt.upper_bound(attempt);
  add_nearest(std::make_reverse_iterator(later), history.job_by_attempt.rend());
  add_nearest(later, history.job_by_attempt.end());

  WorkerRecord record;
  for (const JobKey key : nearest) {
    ABSL_ASSIGN_OR_RETURN(const WorkerRecord job, RecordOfJob(history, key));
    record.confirmed_failures += job.confirmed_failures;
    record.passes += job.passes;
    record.counterexamples += job.counterexamples;
  }
  if (!gated_commit_ || !IsBadWorker(record)) return record;
  if (!history.counterexamples) {
    ABSL_RETURN_IF_ERROR(FindCounterexamples(history, attempt));
  }
  for (const JobKey key : *history.counterexamples) {
    if (!nearest.contains(key)) ++record.counterexamples;
  }
  return record;
}

absl::Status WorkerRecords::LoadAttemptsNear(int64_t attempt) {
  constexpr int64_t kBlockSize = 250;
  const auto add = [&](const Row& row) -> absl::Status {
    WorkerHistory*& history = by_stored_worker_[row.Text(3)];
    if (history == nullptr) {
      v1::Worker worker;
      ABSL_RETURN_IF_ERROR(row.Parse(3, worker));
      history = &workers_[WorkerKey(worker)];
    }
    history->job_by_attempt[row.Int(0)] = row.Int(1);
    history->worker_ids.insert(row.Text(2));
    return absl::OkStatus();
  };
  for (int64_t block = std::max<int64_t>(attempt - kNearbyAttempts, 0) / kBlockSize;
       block * kBlockSize <= attempt + kNearbyAttempts; ++block) {
    if (!loaded_blocks_.insert(block).second) continue;
    // Only passes are read at the gated commit ?4. Each half of the union has an index of its own.
    ABSL_RETURN_IF_ERROR(database_.ForEach(
        R"(SELECT id, job_id, worker_id, worker FROM attempts a
           WHERE id >= ?1 AND id < ?1 + ?2 AND outcome = 'finished' AND (
             NOT ?3 OR
             ?4 != (SELECT c.sha FROM jobs j JOIN batches b ON b.id = j.batch_id
                    JOIN commits c ON c.id = b.commit_id WHERE j.id = a.job_id) OR
             EXISTS (
               SELECT 1 FROM results WHERE job_id = a.job_id AND counted
                 AND attempt_id = a.id AND case_number = 0 AND status = 'ok'
               UNION ALL SELECT 1 FROM results WHERE job_id = a.job_id AND NOT counted
                 AND attempt_id = a.id AND case_number = 0 AND status = 'ok')))",
        {block * kBlockSize, kBlockSize, gated_commit_.has_value(), gated_commit_.value_or("")},
        add));
  }
  return absl::OkStatus();
}

absl::StatusOr<WorkerRecord> WorkerRecords::RecordOfJob(WorkerHistory& history, JobKey job) {
  if (!history.record_by_job.contains(job)) {
    ABSL_ASSIGN_OR_RETURN(const PastRuns past, RunsOf(database_, job));
    history.record_by_job[job].AddJob(past.runs, history.suspect);
  }
  return history.record_by_job.at(job);
}

// A job that is flaky everywhere counts against a worker as often as for it, and the jobs that only
// the worker passed are the other half.
absl::Status WorkerRecords::FindCounterexamples(WorkerHistory& history, int64_t attempt) {
  std::set<JobKey>& found = history.counterexamples.emplace();
  return database_.ForEach(
      R"(SELECT DISTINCT job_id FROM attempts a
         WHERE id > ?1 - ?2 AND worker_id IN (SELECT value FROM json_each(?3)) AND EXISTS (
           SELECT 1 FROM attempts WHERE job_id = a.job_id AND worker_id != a.worker_id))",
      {attempt, kRecentAttempts, nlohmann::json(history.worker_ids).dump()},
      [&](const Row& row) -> absl::Status {
        // Stop once even the worst nearest jobs would not make the worker bad.
        if (!IsBadWorker({.confirmed_failures = 2 * kNearestJobs,
                          .counterexamples = static_cast<int>(found.size())})) {
          return absl::OkStatus();
        }
        ABSL_ASSIGN_OR_RETURN(const WorkerRecord job, RecordOfJob(history, row.Int(0)));
        if (job.counterexamples > 0) found.insert(row.Int(0));
        return absl::OkStatus();
      });
}

absl::StatusOr<std::set<std::string>> WorkersThatFailed(Database& database, JobKey job) {
  ABSL_ASSIGN_OR_RETURN(const PastRuns past, RunsOf(database, job));
  std::set<std::string> workers;
  for (const JobRun& run : past.runs) {
    if (run.failed) workers.insert(run.worker_key);
  }
  return workers;
}

}  // namespace tandem::store
