#include "server/store/on_call/verdicts.h"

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
    return database.ListInts(R"(SELECT id FROM jobs j WHERE batch_id = ? AND (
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

// Gathers the record of the worker of one attempt.
class RecordReader {
 public:
  RecordReader(Database& database, int64_t attempt) : database_(database), attempt_(attempt) {}

  // Adds the worker's five jobs before the attempt and its five jobs after. Failures at
  // `ignored_commit` are left out.
  absl::Status AddNearestJobs(const std::optional<std::string>& ignored_commit) {
    ABSL_RETURN_IF_ERROR(FindWorkerIds());
    // NOT MATERIALIZED lets each use of `own` read only its range of ids.
    // ?1 the attempt, ?2 how many ids to search on each side, ?3 the worker's ids.
    return database_.ForEach(
        R"(WITH own AS NOT MATERIALIZED (
             SELECT id, job_id FROM attempts WHERE worker_id IN (SELECT value FROM json_each(?3))
               AND job_id != (SELECT job_id FROM attempts WHERE id = ?1) AND outcome = 'finished')
           SELECT j.id, c.sha FROM jobs j JOIN batches b ON b.id = j.batch_id
           JOIN commits c ON c.id = b.commit_id WHERE j.id IN (
             SELECT * FROM (
               SELECT job_id FROM own WHERE id BETWEEN ?1 - ?2 AND ?1 ORDER BY id DESC LIMIT 5)
             UNION SELECT * FROM (
               SELECT job_id FROM own WHERE id BETWEEN ?1 AND ?1 + ?2 ORDER BY id LIMIT 5)))",
        {attempt_, kNearbyAttempts, worker_ids_}, [&](const Row& row) -> absl::Status {
          ABSL_ASSIGN_OR_RETURN(const WorkerRecord job, ReadJob(row.Int(0)));
          if (row.Text(1) != ignored_commit) record_.confirmed_failures += job.confirmed_failures;
          record_.passes += job.passes;
          record_.counterexamples += job.counterexamples;
          return absl::OkStatus();
        });
  }

  // Adds the recent jobs that the worker passed and another worker failed. A job that is flaky
  // everywhere counts against a worker as often as for it, and these jobs are the other half.
  absl::Status AddRecentCounterexamples() {
    return database_.ForEach(
        R"(SELECT DISTINCT job_id FROM attempts a
           WHERE id > ?1 - ?2 AND worker_id IN (SELECT value FROM json_each(?3)) AND EXISTS (
             SELECT 1 FROM attempts WHERE job_id = a.job_id AND worker_id != a.worker_id))",
        {attempt_, kRecentAttempts, worker_ids_}, [&](const Row& row) -> absl::Status {
          if (!IsBadWorker(record_)) return absl::OkStatus();
          ABSL_ASSIGN_OR_RETURN(const WorkerRecord job, ReadJob(row.Int(0)));
          record_.counterexamples += job.counterexamples;
          return absl::OkStatus();
        });
  }

  const WorkerRecord& record() const { return record_; }

 private:
  // No index leads from a worker to its attempts, so only this many of the fleet's are searched.
  static constexpr int64_t kNearbyAttempts = 1000;
  static constexpr int64_t kRecentAttempts = 100'000;

  // Finds each id that the worker had around the attempt, as a restart can give it a new id.
  absl::Status FindWorkerIds() {
    ABSL_ASSIGN_OR_RETURN(const v1::Worker worker, WorkerOf(database_, {.key = attempt_}));
    suspect_ = {.worker_key = WorkerKey(worker), .device = DeviceNameOf(worker)};
    std::vector<std::string> ids;
    // Searching the stored bytes for the host's name avoids parsing the whole fleet's workers.
    ABSL_RETURN_IF_ERROR(database_.ForEach(
        R"(SELECT worker, worker_id FROM attempts
           WHERE id BETWEEN ?1 - ?2 AND ?1 + ?2 AND instr(worker, CAST(?3 AS BLOB))
           GROUP BY worker_id)",
        {attempt_, kNearbyAttempts, worker.host()}, [&](const Row& row) -> absl::Status {
          v1::Worker other;
          ABSL_RETURN_IF_ERROR(row.Parse(0, other));
          if (WorkerKey(other) == suspect_.worker_key) {
            ids.push_back(row.Text(1));
          }
          return absl::OkStatus();
        }));
    worker_ids_ = nlohmann::json(ids).dump();
    return absl::OkStatus();
  }

  // Returns what one job adds to the record, which is nothing if the job has been read before.
  absl::StatusOr<WorkerRecord> ReadJob(JobKey key) {
    WorkerRecord job;
    if (!read_jobs_.insert(key).second) return job;
    ABSL_ASSIGN_OR_RETURN(const PastRuns past, RunsOf(database_, key));
    job.AddJob(past.runs, suspect_);
    return job;
  }

  Database& database_;
  const int64_t attempt_;
  JobRun suspect_;
  // A JSON array.
  std::string worker_ids_;
  std::set<JobKey> read_jobs_;
  WorkerRecord record_;
};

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
  RecordReader reader(database, failure->attempt);
  ABSL_RETURN_IF_ERROR(reader.AddNearestJobs(std::nullopt));
  return reader.record();
}

absl::StatusOr<WorkerRecord> RecordForGate(Database& database, int64_t attempt,
                                           const std::string& commit) {
  RecordReader reader(database, attempt);
  ABSL_RETURN_IF_ERROR(reader.AddNearestJobs(commit));
  if (IsBadWorker(reader.record())) {
    ABSL_RETURN_IF_ERROR(reader.AddRecentCounterexamples());
  }
  return reader.record();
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
