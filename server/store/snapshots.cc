#include "server/store/snapshots.h"

#include <map>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "core/history/figures.h"
#include "server/store/selection.h"
#include "tandem/v1/result.pb.h"

namespace tandem::store {
namespace {

Conditions ConditionsOf(const v1::Result& result) {
  return {result.conditions().begin(), result.conditions().end()};
}

}  // namespace

absl::StatusOr<Snapshot> GetSnapshot(Database& database, CommitKey commit,
                                     const v1::SeriesFilter& filter) {
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseSeries(database, filter));
  Snapshot snapshot;
  std::map<int64_t, size_t> places;
  v1::Result result;
  const auto add = [&](const Row& row) -> absl::Status {
    const auto [place, is_new] = places.emplace(row.Int(1), snapshot.size());
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(StoredSeries stored, GetSeries(database, row.Int(1)));
      snapshot.push_back({std::move(stored.series), std::move(stored.likeness)});
    }
    SeriesAtCommit& one = snapshot[place->second];
    v1::Record& record = one.records.emplace_back();
    if (row.IsNull(2)) {
      ABSL_RETURN_IF_ERROR(row.Parse(4, record));
      one.conditions = tandem::ConditionsOf(record);
      return absl::OkStatus();
    }
    ABSL_RETURN_IF_ERROR(row.Parse(4, result));
    CopyFindings(result, record);
    one.conditions = ConditionsOf(result);
    if (row.Int(3) > 0) {
      ABSL_ASSIGN_OR_RETURN(one.conditions, ConditionsOfResult(database, row.Int(0)));
    }
    if (result.has_instructions()) {
      one.conditions["instruction_counter"] = result.instructions().method();
    }
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT id, series_id, job_id, case_number, detail FROM current_results
         WHERE commit_id = ?1 AND (?2 = '' OR +series_id IN (SELECT value FROM json_each(?2)))
           AND invalid_reason IS NULL ORDER BY id)",
      {commit, chosen}, add));
  return snapshot;
}

absl::StatusOr<Conditions> ConditionsOfResult(Database& database, int64_t result) {
  Conditions conditions;
  // A sweep keeps them once for all of its cases, which follow it.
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
