#include "server/store/scheduling/attempt_views.h"

#include "absl/status/status_macros.h"
#include "core/job/fallback.h"
#include "core/job/job_id.h"
#include "server/store/scheduling/batches.h"
#include "server/store/scheduling/job_views.h"

namespace tandem::store {
namespace {

absl::Status AddFindings(Database& database, int64_t key, int64_t commit, v1::Attempt& attempt) {
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT r.case_number, r.counted, r.detail,
                (SELECT invalid_reason FROM current_results WHERE id = r.id)
         FROM results r WHERE r.commit_id = ? AND r.attempt_id = ? ORDER BY r.id)",
      {commit, key}, [&](const Row& row) {
        attempt.set_counted(row.Int(1) != 0);
        if (!row.IsNull(3)) attempt.set_invalid_reason(row.Text(3));
        v1::Result& result = *attempt.mutable_result();
        return row.Parse(2, row.Int(0) == 0 ? result : *result.add_cases());
      }));
  if (attempt.has_result()) MarkOldFallback(*attempt.mutable_result());
  return database.ForEach("SELECT data FROM samples WHERE attempt_id = ? ORDER BY pair", {key},
                          [&](const Row& row) { return row.Parse(0, *attempt.add_samples()); });
}

}  // namespace

absl::StatusOr<v1::ListAttemptsResponse> ListAttempts(Database& database,
                                                      const std::string& job_id) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(job_id));
  ABSL_ASSIGN_OR_RETURN(const JobKey job, FindJob(database, id));
  v1::ListAttemptsResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_job(), GetJob(database, job));
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT a.id, b.commit_id, a.number, a.outcome, a.start_time, a.end_time, a.worker
         FROM attempts a JOIN jobs j ON j.id = a.job_id JOIN batches b ON b.id = j.batch_id
         WHERE a.job_id = ? ORDER BY a.number)",
      {job}, [&](const Row& row) -> absl::Status {
        v1::Attempt& attempt = *response.add_attempts();
        attempt.set_number(row.Int(2));
        attempt.set_outcome(row.Text(3));
        attempt.set_start_time(row.Int(4));
        if (!row.IsNull(5)) attempt.set_end_time(row.Int(5));
        ABSL_RETURN_IF_ERROR(row.Parse(6, *attempt.mutable_worker()));
        return AddFindings(database, row.Int(0), row.Int(1), attempt);
      }));
  return response;
}

}  // namespace tandem::store
