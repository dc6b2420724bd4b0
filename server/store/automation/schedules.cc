#include "server/store/automation/schedules.h"

#include <set>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/text/text.h"
#include "server/store/history/commits.h"
#include "server/store/scheduling/sources.h"
#include "tandem/v1/source.pb.h"

namespace tandem::store {
namespace {

absl::StatusOr<std::vector<StoredSchedule>> SchedulesWhere(Database& database,
                                                           std::string_view condition,
                                                           Params params) {
  std::vector<StoredSchedule> schedules;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat(R"(SELECT added_by, next_time, failures, last_time, last_batch, last_commit,
                             last_error, schedule FROM schedules WHERE length(batch) > 0 AND )",
                   condition),
      params, [&](const Row& row) {
        v1::ScheduleStatus& status = schedules.emplace_back().status;
        status.set_added_by(row.Text(0));
        status.set_next_time(row.Int(1));
        schedules.back().failures = row.Int(2);
        if (!row.IsNull(3)) status.set_last_time(row.Int(3));
        status.set_last_batch_id(row.Text(4));
        status.set_last_commit(row.Text(5));
        status.set_last_error(row.Text(6));
        return row.Parse(7, *status.mutable_schedule());
      }));
  return schedules;
}

absl::Status NoSuchSchedule(const std::string& project, const std::string& name) {
  return absl::NotFoundError(absl::StrCat("the project '", Printable(project),
                                          "' has no schedule '", Printable(name), "'"));
}

}  // namespace

absl::StatusOr<std::vector<StoredSchedule>> SchedulesOf(Database& database,
                                                        const std::string& project) {
  return SchedulesWhere(database, "project = ? ORDER BY name", {project});
}

absl::StatusOr<std::vector<StoredSchedule>> DueSchedules(Database& database, absl::Time now) {
  return SchedulesWhere(database, "next_time <= ? ORDER BY next_time", {now});
}

absl::StatusOr<v1::ScheduleStatus> GetSchedule(Database& database, const std::string& project,
                                               const std::string& name) {
  ABSL_ASSIGN_OR_RETURN(const auto found,
                        SchedulesWhere(database, "project = ? AND name = ?", {project, name}));
  if (found.empty()) return NoSuchSchedule(project, name);
  return found.front().status;
}

absl::StatusOr<v1::SubmitBatchRequest> BatchOf(Database& database, const v1::Schedule& schedule) {
  v1::SubmitBatchRequest batch;
  ABSL_RETURN_IF_ERROR(
      database.ReadMessage("SELECT batch FROM schedules WHERE project = ? AND name = ?",
                           {schedule.project(), schedule.name()}, batch));
  if (!batch.has_spec()) return NoSuchSchedule(schedule.project(), schedule.name());
  return batch;
}

absl::Status InsertSchedule(Database& database, const v1::ScheduleStatus& status,
                            const v1::SubmitBatchRequest& batch) {
  const v1::Schedule& schedule = status.schedule();
  return database.Run(
      R"(INSERT OR REPLACE INTO schedules (project, name, added_by, next_time, schedule, batch)
         VALUES (?, ?, ?, ?, ?, ?))",
      {schedule.project(), schedule.name(), status.added_by(), status.next_time(), schedule,
       batch});
}

absl::Status DeleteSchedule(Database& database, const v1::Schedule& schedule) {
  // The row stays, so that a restore does not bring the schedule back.
  return database.Run("UPDATE schedules SET batch = x'' WHERE project = ? AND name = ?",
                      {schedule.project(), schedule.name()});
}

absl::Status RecordFiring(Database& database, const v1::Schedule& schedule,
                          const absl::StatusOr<ScheduledBatch>& outcome, absl::Time now) {
  if (!outcome.ok()) {
    return database.Run(
        "UPDATE schedules SET last_time = ?, last_error = ? WHERE project = ? AND name = ?",
        {now, ToValidUtf8(outcome.status().message()), schedule.project(), schedule.name()});
  }
  return database.Run(
      R"(UPDATE schedules SET last_time = ?, last_batch = ?, last_commit = ?, last_error = ''
         WHERE project = ? AND name = ?)",
      {now, outcome->id, outcome->commit, schedule.project(), schedule.name()});
}

absl::Status Reschedule(Database& database, const v1::ScheduleStatus& status, absl::Time next,
                        int64_t failures) {
  return database.Run(
      R"(UPDATE schedules SET next_time = ?, failures = ?
         WHERE project = ? AND name = ? AND next_time = ?)",
      {next, failures, status.schedule().project(), status.schedule().name(), status.next_time()});
}

absl::StatusOr<std::optional<ScheduledBatch>> FindBatchByKey(Database& database,
                                                             const std::string& project,
                                                             const std::string& idempotency_key) {
  std::optional<ScheduledBatch> batch;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT b.public_id, c.sha FROM batches b JOIN commits c ON c.id = b.commit_id
         WHERE b.project = ? AND b.idempotency_key = ?)",
      {project, idempotency_key},
      [&](const Row& row) { batch = ScheduledBatch{row.Text(0), row.Text(1)}; }));
  return batch;
}

absl::StatusOr<std::vector<std::string>> TreesOfSchedules(Database& database) {
  std::vector<std::string> trees;
  ABSL_RETURN_IF_ERROR(database.ForEach("SELECT batch FROM schedules", {}, [&](const Row& row) {
    v1::SubmitBatchRequest batch;
    absl::Status parsed = row.Parse(0, batch);
    trees.insert(trees.end(), {batch.commit().tree(), batch.baseline_tree(),
                               batch.sources().named_tree(), batch.sources().linked_tree()});
    return parsed;
  }));
  return trees;
}

absl::Status CopyTreesOfSchedules(Database& database) {
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> folders, TreesOfSchedules(database));
  const auto copy = [&](const std::string& digest, v1::SourceFolder* folder) {
    return database.ForEach("SELECT content FROM live.file_contents WHERE digest = ?", {digest},
                            [&](const Row& row) {
                              if (folder != nullptr) row.Parse(0, *folder).IgnoreError();
                              return PutChunk(database, digest, row.Text(0));
                            });
  };
  std::set<std::string> seen;
  while (!folders.empty()) {
    const std::string digest = std::move(folders.back());
    folders.pop_back();
    if (!seen.insert(digest).second) continue;
    v1::SourceFolder folder;
    ABSL_RETURN_IF_ERROR(copy(digest, &folder));
    for (const v1::SourceEntry& entry : folder.entries()) {
      folders.push_back(entry.folder());
      for (const std::string& chunk : entry.chunks()) ABSL_RETURN_IF_ERROR(copy(chunk, nullptr));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> RecentSyncedCommits(Database& database,
                                                             const std::string& project,
                                                             const std::string& branch,
                                                             int64_t limit) {
  std::vector<std::string> ids;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT sha FROM commits WHERE project = ? AND branch = ? ORDER BY sort_time DESC LIMIT ?",
      {project, branch, limit}, [&](const Row& row) { ids.push_back(row.Text(0)); }));
  return ids;
}

absl::StatusOr<v1::Commit> NewestSyncedCommit(Database& database, const std::string& project,
                                              const std::string& branch) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<CommitKey> newest,
      database.FindInt(
          "SELECT id FROM commits WHERE project = ? AND branch = ? ORDER BY sort_time DESC LIMIT 1",
          {project, branch}));
  if (newest) return GetCommit(database, *newest);
  return absl::FailedPreconditionError(
      absl::StrCat("the project '", project, "' has no synced commit on the branch '", branch,
                   "': run tandem commits sync, or name a repository with --repo"));
}

}  // namespace tandem::store
