#include "server/store/attempts.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/matrix.h"

namespace tandem::store {
namespace {

// In the order of Outcome.
constexpr std::array<std::string_view, 5> kOutcomes = {"running", "finished", "lost", "released",
                                                       "cancelled"};

absl::StatusOr<std::vector<Attempt>> AttemptsWhere(Database& database, std::string_view condition,
                                                   Params params) {
  const std::string sql = absl::StrCat(
      R"(SELECT a.id, a.job_id, a.token, a.worker_id, a.request_id, a.outcome,
                a.number = j.attempts AND j.status IN ('queued', 'running')
         FROM jobs j JOIN attempts a ON a.job_id = j.id WHERE )",
      condition);
  std::vector<Attempt> attempts;
  ABSL_RETURN_IF_ERROR(database.ForEach(sql, params, [&](const Row& row) {
    attempts.push_back({
        .key = row.Int(0),
        .job = row.Int(1),
        .token = row.Text(2),
        .worker_id = row.Text(3),
        .request_id = row.Text(4),
        .outcome =
            static_cast<Outcome>(std::ranges::find(kOutcomes, row.Text(5)) - kOutcomes.begin()),
        .current = row.Int(6) != 0,
    });
    return absl::OkStatus();
  }));
  return attempts;
}

}  // namespace

absl::StatusOr<Attempt> StartAttempt(Database& database, JobKey job, const std::string& token,
                                     const v1::AcquireLeaseRequest& request) {
  v1::JobSpec spec;
  int64_t number = 0;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(UPDATE jobs SET status = 'running', attempts = attempts + 1
         WHERE id = ? AND status = 'queued' RETURNING attempts, spec)",
      {job}, [&](const Row& row) {
        number = row.Int(0);
        return row.Parse(1, spec);
      }));
  if (number == 0) return absl::InternalError(absl::StrCat("job row ", job, " is not queued"));
  v1::Worker worker = request.worker();
  worker.clear_packages();
  ABSL_ASSIGN_OR_RETURN(
      const int64_t key,
      database.GetInt(R"(INSERT INTO attempts (job_id, number, token, request_id, outcome,
                                               start_time, worker_id, worker, spec)
                         VALUES (?, ?, ?, ?, 'running', ?, ?, ?, ?) RETURNING id)",
                      {job, number, token, request.request_id(), absl::Now(), worker.id(), worker,
                       SettleJob(spec, worker.device())}));
  return Attempt{key, job, token, worker.id(), request.request_id(), Outcome::kRunning, true};
}

absl::StatusOr<v1::Lease> LeaseOf(Database& database, const Attempt& attempt) {
  v1::Lease lease;
  lease.set_token(attempt.token);
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT b.public_id, j.position, a.number, a.spec
         FROM attempts a JOIN jobs j ON j.id = a.job_id JOIN batches b ON b.id = j.batch_id
         WHERE a.id = ?)",
      {attempt.key}, [&](const Row& row) {
        lease.set_job_id(JobId{row.Text(0), static_cast<uint32_t>(row.Int(1))}.ToString());
        lease.set_attempt(row.Int(2));
        return row.Parse(3, *lease.mutable_spec());
      }));
  ABSL_ASSIGN_OR_RETURN(*lease.mutable_files(), FilesOfJob(database, attempt.job));
  return lease;
}

absl::StatusOr<std::optional<Attempt>> FindAttempt(Database& database, const std::string& token) {
  ABSL_ASSIGN_OR_RETURN(const auto attempts, AttemptsWhere(database, "a.token = ?", {token}));
  if (attempts.empty()) return std::nullopt;
  return attempts.front();
}

absl::StatusOr<std::vector<Attempt>> RunningAttempts(Database& database) {
  return AttemptsWhere(database, "j.status IN ('queued', 'running') AND a.outcome = 'running'", {});
}

absl::Status EndAttempt(Database& database, const Attempt& attempt, Outcome outcome) {
  return database.Run("UPDATE attempts SET outcome = ?, end_time = ? WHERE id = ?",
                      {kOutcomes[static_cast<size_t>(outcome)], absl::Now(), attempt.key});
}

absl::StatusOr<int64_t> CountLostAttempts(Database& database, JobKey job) {
  return database.GetInt("SELECT count(*) FROM attempts WHERE job_id = ? AND outcome = 'lost'",
                         {job});
}

}  // namespace tandem::store
