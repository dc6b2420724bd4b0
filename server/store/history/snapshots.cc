#include "server/store/history/snapshots.h"

#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include "absl/status/status_macros.h"
#include "core/gate/equivalence.h"
#include "core/history/metrics.h"
#include "nlohmann/json.hpp"
#include "server/store/history/selection.h"
#include "server/store/history/stored_result.h"
#include "tandem/v1/result.pb.h"

namespace tandem::store {
namespace {

Conditions ConditionsOf(const v1::Result& result) {
  return {result.conditions().begin(), result.conditions().end()};
}

// Parses each distinct set of conditions once, and shares it among the series that have it.
class SharedConditions {
 public:
  // `stored` is from ParseApartFromConditions, and `result` is the result that it applies to.
  absl::StatusOr<std::shared_ptr<const Conditions>> Get(std::string stored,
                                                        const v1::Result& result) {
    if (result.has_instructions()) {
      v1::Result counter;
      (*counter.mutable_conditions())["instruction_counter"] = result.instructions().method();
      stored += counter.SerializeAsString();
    }
    const auto [known, is_new] = by_bytes_.try_emplace(std::move(stored));
    if (!is_new) return known->second;
    v1::Result parsed;
    if (!parsed.ParseFromString(known->first)) {
      return absl::DataLossError("the database holds a damaged tandem.v1.Result");
    }
    return known->second = std::make_shared<const Conditions>(ConditionsOf(parsed));
  }

 private:
  std::unordered_map<std::string, std::shared_ptr<const Conditions>> by_bytes_;
};

// `chosen` is from ChooseSeries.
absl::StatusOr<Snapshot> ReadSnapshot(Database& database, CommitKey commit,
                                      const std::string& chosen, bool only_imported) {
  Snapshot snapshot;
  std::unordered_map<int64_t, size_t> places;
  SharedConditions shared;
  v1::Result result;
  v1::Result sweep;
  const auto add = [&](const Row& row) -> absl::Status {
    const auto [place, is_new] = places.emplace(row.Int(1), snapshot.size());
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(StoredSeries stored, GetSeries(database, row.Int(1)));
      snapshot.push_back({.series = std::move(stored.series),
                          .comparison_key = std::move(stored.comparison_key),
                          .candidate = std::move(stored.candidate)});
    }
    SeriesAtCommit& one = snapshot[place->second];
    v1::Record& record = one.records.emplace_back();
    if (row.IsNull(2)) {
      ABSL_RETURN_IF_ERROR(row.Parse(4, record));
      one.conditions = std::make_shared<const Conditions>(tandem::ConditionsOf(record));
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(std::string conditions, ParseApartFromConditions(row.Text(4), result));
    CopyResultToRecord(result, record);
    if (!row.IsNull(3)) {
      ABSL_ASSIGN_OR_RETURN(conditions, ParseApartFromConditions(row.Text(3), sweep));
    }
    ABSL_ASSIGN_OR_RETURN(one.conditions, shared.Get(std::move(conditions), result));
    return absl::OkStatus();
  };
  // A sweep stores the conditions once, in the row just before its cases.
  // Here and below, a unary plus makes SQLite find results by their commit, not by their series.
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT id, series_id, job_id,
                iif(case_number = 0, NULL,
                    (SELECT detail FROM results WHERE id = r.id - r.case_number)), detail
         FROM current_results r
         WHERE commit_id = ?1 AND (?2 = '' OR +series_id IN (SELECT value FROM json_each(?2)))
           AND (job_id IS NULL OR NOT ?3) AND invalid_reason IS NULL ORDER BY id)",
      {commit, chosen, only_imported}, add));
  return snapshot;
}

}  // namespace

absl::StatusOr<Snapshot> GetSnapshot(Database& database, CommitKey commit,
                                     const v1::SeriesFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseSeries(database, filter));
  return ReadSnapshot(database, commit, chosen, /*only_imported=*/false);
}

absl::StatusOr<Snapshot> GetImportedSnapshot(Database& database, const std::string& project,
                                             const std::string& commit,
                                             const std::set<std::string>& models) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<CommitKey> key,
      database.FindInt("SELECT id FROM commits WHERE project = ? AND sha = ?", {project, commit}));
  if (!key) return Snapshot();
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> series,
                        database.ListInts("SELECT s.id FROM json_each(?2) j CROSS JOIN series s ON "
                                          "project = ?1 AND model = j.value",
                                          {project, nlohmann::json(models).dump()}));
  return ReadSnapshot(database, *key, models.empty() ? "" : JsonList(series),
                      /*only_imported=*/true);
}

absl::StatusOr<std::vector<PairedRun>> GetPairedRuns(Database& database, const std::string& base,
                                                     CommitKey head,
                                                     const v1::SeriesFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseSeries(database, filter));
  ABSL_ASSIGN_OR_RETURN(const v1::Commit commit, GetCommit(database, head));
  std::vector<PairedRun> runs;
  const auto add = [&](const Row& row) -> absl::Status {
    v1::JobSpec spec;
    ABSL_RETURN_IF_ERROR(row.Parse(1, spec));
    const std::string& ran = spec.candidate().commit();
    if (!IsPairedRun(spec) || spec.baseline().commit() != base || spec.sources().uncommitted() ||
        (!ran.empty() && ran != commit.id())) {
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(StoredSeries stored, GetSeries(database, row.Int(0)));
    runs.push_back({std::move(stored.series), std::move(stored.candidate), std::move(spec)});
    return row.Parse(2, runs.back().result);
  };
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT r.series_id, a.spec, r.detail
         FROM results r CROSS JOIN attempts a ON a.id = r.attempt_id
         CROSS JOIN series s ON s.id = r.series_id
         WHERE r.commit_id = ?1 AND r.counted AND r.speedup_low > 0 AND instr(s.baseline, ?3)
           AND r.purpose IN ('benchmark', 'confirmation', 'bisection')
           AND (?2 = '' OR +r.series_id IN (SELECT value FROM json_each(?2)))
           AND NOT EXISTS (
             SELECT 1 FROM invalid_results x JOIN invalidations i ON i.id = x.invalidation_id
             WHERE x.result_id = r.id AND i.state = 'active')
         ORDER BY r.id)",
      {head, chosen, base}, add));
  return runs;
}

absl::StatusOr<std::vector<int64_t>> LatestTimedJobs(Database& database, CommitKey commit,
                                                     const v1::SeriesFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseSeries(database, filter));
  return database.ListInts(R"(
      SELECT DISTINCT max(job_id) FROM current_results
      WHERE commit_id = ?1 AND (?2 = '' OR +series_id IN (SELECT value FROM json_each(?2)))
        AND job_id IS NOT NULL AND speedup > 0 AND invalid_reason IS NULL
      GROUP BY series_id ORDER BY 1)",
                           {commit, chosen});
}

absl::StatusOr<Conditions> ConditionsOfResult(Database& database, int64_t result) {
  Conditions conditions;
  // A sweep stores the conditions once, in the row just before its cases.
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT job_id, detail FROM results
         WHERE id = (SELECT id - case_number FROM results WHERE id = ?))",
      {result}, [&](const Row& row) -> absl::Status {
        if (v1::Record record; row.IsNull(0)) {
          ABSL_RETURN_IF_ERROR(row.Parse(1, record));
          conditions = tandem::ConditionsOf(record);
        } else {
          v1::Result measured;
          ABSL_RETURN_IF_ERROR(row.Parse(1, measured));
          conditions = ConditionsOf(measured);
        }
        return absl::OkStatus();
      }));
  return conditions;
}

}  // namespace tandem::store
