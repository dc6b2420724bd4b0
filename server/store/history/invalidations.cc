#include "server/store/history/invalidations.h"

#include <limits>
#include <set>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "server/store/history/commits.h"
#include "server/store/history/selection.h"
#include "server/store/scheduling/batches.h"

namespace tandem::store {
namespace {

absl::StatusOr<v1::ListInvalidationsResponse> InvalidationsWhere(Database& database,
                                                                 std::string_view condition,
                                                                 Params params) {
  v1::ListInvalidationsResponse found;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat("SELECT id, state = 'undone', detail FROM invalidations WHERE project = ? AND ",
                   condition, " ORDER BY id DESC"),
      params, [&](const Row& row) -> absl::Status {
        v1::Invalidation& invalidation = *found.add_invalidations();
        ABSL_RETURN_IF_ERROR(row.Parse(2, invalidation));
        invalidation.set_id(row.Int(0));
        invalidation.set_undone(row.Int(1) != 0);
        return absl::OkStatus();
      }));
  return found;
}

bool WorkerHasName(const v1::Worker& worker, const std::string& name) {
  return worker.name() == name || worker.id() == name || worker.device().id() == name;
}

}  // namespace

absl::StatusOr<ResultsInScope> FindResultsInScope(Database& database, const std::string& project,
                                                  const v1::InvalidationScope& scope) {
  CommitKey commit = 0;
  if (!scope.commit().empty()) {
    ABSL_ASSIGN_OR_RETURN(commit, ResolveCommit(database, project, scope.commit()));
  }
  std::string jobs;
  if (!scope.batch_id().empty()) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> keys, JobsOfBatch(database, scope.batch_id()));
    jobs = JsonList(keys);
  }
  ResultsInScope found;
  std::set<int64_t> series;
  v1::Worker worker;
  const auto add = [&](const Row& row) -> absl::Status {
    if (!scope.worker().empty()) {
      ABSL_RETURN_IF_ERROR(row.Parse(3, worker));
      if (!WorkerHasName(worker, scope.worker())) return absl::OkStatus();
    }
    found.results.push_back(row.Int(0));
    series.insert(row.Int(1));
    if (!row.IsNull(2)) series.insert(row.Int(2));
    return absl::OkStatus();
  };
  // One table scan is far faster than every series' index, so the unary plus disables the index.
  std::string_view narrowest = "+r.series_id";
  if (!scope.model().empty() && jobs.empty() && commit == 0) narrowest = "r.series_id";
  // ?1 project, ?2 model, ?3 since, ?4 until, ?5 commit, ?6 jobs, ?7 whether a worker is named.
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat(
          R"(SELECT r.id, r.series_id,
                    (SELECT series_id FROM instruction_counts WHERE result_id = r.id),
                    (SELECT worker FROM attempts WHERE id = r.attempt_id AND ?7)
             FROM current_results r
             WHERE coalesce((SELECT commit_time FROM commits
                             WHERE id = r.commit_id AND r.import_id NOT NULL),
                            r.record_time) BETWEEN ?3 AND ?4 - 1
               AND (NOT ?7 OR r.attempt_id NOT NULL)
               AND )",
          narrowest, " IN (SELECT id FROM series WHERE project = ?1 AND model GLOB ?2)",
          commit == 0 ? "" : " AND r.commit_id = ?5",
          jobs.empty() ? "" : " AND r.job_id IN (SELECT value FROM json_each(?6))"),
      {project, GlobPattern(scope.model()),
       scope.has_since() ? scope.since() : std::numeric_limits<int64_t>::min(),
       scope.has_until() ? scope.until() : std::numeric_limits<int64_t>::max(), commit, jobs,
       !scope.worker().empty()},
      add));
  found.series.assign(series.begin(), series.end());
  return found;
}

absl::StatusOr<std::optional<v1::Invalidation>> FindInvalidation(Database& database,
                                                                 const std::string& project,
                                                                 const std::string& request_id) {
  ABSL_ASSIGN_OR_RETURN(
      const auto found,
      InvalidationsWhere(database, "request_id = nullif(?, '') AND state != 'unfinished'",
                         {project, request_id}));
  if (found.invalidations().empty()) return std::nullopt;
  return found.invalidations(0);
}

absl::StatusOr<int64_t> BeginInvalidation(Database& database, const std::string& project,
                                          const std::string& request_id,
                                          const v1::Invalidation& invalidation,
                                          const std::vector<int64_t>& series) {
  return database.GetInt(
      R"(INSERT INTO invalidations (project, request_id, state, reason, series, detail)
         VALUES (?, ?, 'unfinished', ?, ?, ?) RETURNING id)",
      {project, request_id, invalidation.reason(), JsonList(series), invalidation});
}

absl::Status AddInvalidResults(Database& database, int64_t id, std::span<const int64_t> results) {
  return database.Run("INSERT INTO invalid_results SELECT value, ? FROM json_each(?)",
                      {id, JsonList({results.begin(), results.end()})});
}

absl::StatusOr<v1::Invalidation> SetInvalidationActive(Database& database,
                                                       const std::string& project, int64_t id,
                                                       bool active) {
  ABSL_RETURN_IF_ERROR(
      database.Run("UPDATE invalidations SET state = ? WHERE project = ? AND id = ?",
                   {active ? "active" : "undone", project, id}));
  ABSL_ASSIGN_OR_RETURN(const auto found, InvalidationsWhere(database, "id = ?", {project, id}));
  if (found.invalidations().empty()) {
    return absl::NotFoundError(absl::StrCat("there is no invalidation ", id,
                                            "; run 'tandem invalidate --list' to see the ids"));
  }
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(UPDATE series SET revision = revision + 1
         WHERE id IN (SELECT j.value FROM invalidations i, json_each(i.series) j WHERE i.id = ?))",
      {id}));
  return found.invalidations(0);
}

absl::StatusOr<v1::ListInvalidationsResponse> ListInvalidations(Database& database,
                                                                const std::string& project) {
  return InvalidationsWhere(database, "state != 'unfinished'", {project});
}

}  // namespace tandem::store
