#include "server/store/on_call/verdicts.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/on_call/machine.h"
#include "core/text/text.h"
#include "server/store/history/selection.h"
#include "server/store/scheduling/attempts.h"
#include "server/store/scheduling/job_columns.h"

namespace tandem::store {
namespace {

constexpr int kMaxJobsNamed = 1000;
constexpr int kMaxEarlierFailures = 20;
constexpr size_t kLongestMessage = 300;

struct PastRuns {
  std::vector<JobRun> runs;
  // Of each run.
  std::vector<int64_t> attempts;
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
        ToValidUtf8(message.substr(0, message.find('\n')).substr(0, kLongestMessage)));
  }
  if (!attempted) return absl::OkStatus();
  const auto torch = result.conditions().find("torch");
  past.runs.push_back({.machine = MachineOf(worker),
                       .worker = worker.name(),
                       .failed = failed,
                       .error = result.error().kind(),
                       .commit = spec.candidate().commit(),
                       .torch = torch == result.conditions().end() ? "" : torch->second,
                       .device = DeviceNameOf(worker)});
  past.attempts.push_back(row.Int(2));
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
  WorkerRecord record;
  if (const auto lone = FailureOfLoneWorker(past.runs)) {
    ABSL_ASSIGN_OR_RETURN(record, RecordAround(database, past.attempts[*lone]));
  }
  v1::JobVerdict verdict = JudgeRuns(past.runs, record);
  verdict.mutable_earlier_failures()->Swap(&past.earlier_failures);
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT b.public_id, j.position, j.status IN ('queued', 'running'), x.called_off
         FROM jobs j JOIN batches b ON b.id = j.batch_id LEFT JOIN reruns x ON x.job_id = j.id
         WHERE j.id = ?)",
      {job}, [&](const Row& row) {
        verdict.set_job_id(JobIdAt(row, 0));
        verdict.set_unfinished(row.Int(2) != 0);
        verdict.set_not_rerun(row.Text(3));
        return absl::OkStatus();
      }));
  return verdict;
}

absl::StatusOr<std::vector<JobKey>> JobsToJudge(Database& database,
                                                const v1::GetVerdictsRequest& request) {
  if (request.batch_id().empty() == request.job_ids().empty() ||
      request.job_ids_size() > kMaxJobsNamed) {
    return absl::InvalidArgumentError("give either a batch_id or up to 1,000 job_ids");
  }
  if (!request.batch_id().empty()) {
    ABSL_ASSIGN_OR_RETURN(const int64_t batch, FindBatch(database, request.batch_id()));
    return ListKeys(database,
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

absl::Status AddToRecord(Database& database, JobKey job, const v1::Worker& worker,
                         WorkerRecord& record) {
  ABSL_ASSIGN_OR_RETURN(const PastRuns past, RunsOf(database, job));
  bool failed_there = false;
  bool passed_there = false;
  bool passed_on_its_like = false;
  for (const JobRun& run : past.runs) {
    if (run.machine == MachineOf(worker)) (run.failed ? failed_there : passed_there) = true;
    if (!run.failed && run.device == DeviceNameOf(worker)) passed_on_its_like = true;
  }
  if (passed_there) {
    ++record.passed;
  } else if (failed_there && passed_on_its_like) {
    ++record.failed_alone;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::GetVerdictsResponse> GetVerdicts(Database& database,
                                                    const v1::GetVerdictsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> jobs, JobsToJudge(database, request));
  v1::GetVerdictsResponse response;
  for (const JobKey job : jobs) {
    ABSL_ASSIGN_OR_RETURN(*response.add_verdicts(), VerdictOf(database, job));
  }
  return response;
}

absl::StatusOr<WorkerRecord> RecordAround(Database& database, int64_t attempt) {
  // No index leads from a worker to its attempts, so only so many of the fleet's are searched.
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> jobs, ListKeys(database, R"(
      WITH near AS NOT MATERIALIZED (
        SELECT id, job_id FROM attempts
        WHERE worker_id = (SELECT worker_id FROM attempts WHERE id = ?1)
          AND job_id != (SELECT job_id FROM attempts WHERE id = ?1) AND outcome = 'finished')
      SELECT * FROM (
        SELECT job_id FROM near WHERE id BETWEEN ?1 - 1000 AND ?1 ORDER BY id DESC LIMIT 5)
      UNION SELECT * FROM (
        SELECT job_id FROM near WHERE id BETWEEN ?1 AND ?1 + 1000 ORDER BY id LIMIT 5))",
                                                                 {attempt}));
  ABSL_ASSIGN_OR_RETURN(const v1::Worker worker, WorkerOf(database, {.key = attempt}));
  WorkerRecord record;
  for (const JobKey job : jobs) ABSL_RETURN_IF_ERROR(AddToRecord(database, job, worker, record));
  return record;
}

absl::StatusOr<std::set<std::string>> MachinesThatFailed(Database& database, JobKey job) {
  ABSL_ASSIGN_OR_RETURN(const PastRuns past, RunsOf(database, job));
  std::set<std::string> machines;
  for (const JobRun& run : past.runs) {
    if (run.failed) machines.insert(run.machine);
  }
  return machines;
}

}  // namespace tandem::store
