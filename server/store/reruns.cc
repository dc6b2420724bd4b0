#include "server/store/reruns.h"

#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/text.h"
#include "server/store/results.h"

namespace tandem::store {
namespace {

absl::StatusOr<std::set<JobKey>> NamedJobs(Database& database,
                                           const v1::RerunJobsRequest& request) {
  std::set<JobKey> keys;
  for (const std::string& text : request.job_ids()) {
    ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(text));
    if (id.batch != request.batch_id()) {
      return absl::InvalidArgumentError(absl::StrCat("job ", Printable(text), " is not of batch ",
                                                     Printable(request.batch_id())));
    }
    ABSL_ASSIGN_OR_RETURN(const JobKey key, FindJob(database, id));
    keys.insert(key);
  }
  return keys;
}

// Only the latest results of a series are looked at, as a flake that was mended long ago is none.
// Results without a commit come from any state of the code, so they must be of one job.
absl::StatusOr<bool> IsFlaky(Database& database, JobKey job) {
  ABSL_ASSIGN_OR_RETURN(const auto found, database.FindInt(R"(
      SELECT 1 FROM (SELECT DISTINCT series_id FROM results WHERE job_id = ? AND counted) own
      JOIN results r ON r.id IN (
        SELECT id FROM results WHERE series_id = own.series_id ORDER BY id DESC LIMIT 200)
      JOIN commits c ON c.id = r.commit_id
      GROUP BY r.series_id, r.commit_id, iif(c.sha = '', r.job_id, 0)
      HAVING sum(r.status = 'ok') AND sum(r.status = 'failed'))",
                                                           {job}));
  return found.has_value();
}

}  // namespace

absl::StatusOr<RerunChoice> ChooseForRerun(Database& database,
                                           const v1::RerunJobsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const int64_t batch, FindBatch(database, request.batch_id()));
  ABSL_ASSIGN_OR_RETURN(const std::set<JobKey> named, NamedJobs(database, request));
  const bool all = named.empty() && !request.failed() && !request.flaky();
  RerunChoice fresh;
  RerunChoice earlier{.repeated = true};
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT id, position, status, rerun_request = ? FROM jobs WHERE batch_id = ?",
      {request.request_id(), batch}, [&](const Row& row) -> absl::Status {
        const JobKey key = row.Int(0);
        const std::string id =
            JobId{request.batch_id(), static_cast<uint32_t>(row.Int(1))}.ToString();
        const std::string status = row.Text(2);
        if (row.Int(3) != 0) earlier.jobs[key] = id;
        if (status == "queued" || status == "running") return absl::OkStatus();
        bool chosen = all || named.contains(key) || (request.failed() && status == "failed");
        if (!chosen && request.flaky()) {
          ABSL_ASSIGN_OR_RETURN(chosen, IsFlaky(database, key));
        }
        if (chosen) fresh.jobs[key] = id;
        return absl::OkStatus();
      }));
  return earlier.jobs.empty() ? fresh : earlier;
}

absl::StatusOr<PendingJob> QueueAgain(Database& database, JobKey job, const Rerun& rerun) {
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(UPDATE jobs SET status = 'queued', finish_time = NULL, cancel_reason = '',
                         first_attempt = attempts + 1, priority = coalesce(?, priority),
                         rerun_by = coalesce(nullif(?, ''), rerun_by),
                         rerun_request = coalesce(nullif(?, ''), rerun_request),
                         (earlier_first_result, earlier_last_result) = (
                           SELECT min(id), max(id) FROM results WHERE job_id = jobs.id AND counted)
         WHERE id = ?)",
      {Param::NullUnless(rerun.priority.has_value(),
                         static_cast<int>(rerun.priority.value_or(Priority::kNormal))),
       rerun.by, rerun.request_id, job}));
  ABSL_RETURN_IF_ERROR(UncountResults(database, job));
  return GetPendingJob(database, job);
}

absl::StatusOr<bool> FailureStandsOn(Database& database, JobKey job, const std::string& worker_id) {
  ABSL_ASSIGN_OR_RETURN(const auto found, database.FindInt(R"(SELECT 1 FROM jobs j
                          JOIN attempts a ON a.job_id = j.id AND a.number = j.attempts
                          WHERE j.id = ? AND j.status = 'failed' AND a.worker_id = ?
                            AND NOT EXISTS (SELECT 1 FROM jobs WHERE batch_id = j.batch_id
                                            AND status = 'cancelled'))",
                                                           {job, worker_id}));
  return found.has_value();
}

}  // namespace tandem::store
