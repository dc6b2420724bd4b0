// Stores schedules and the outcomes of their firings.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/automation.pb.h"
#include "tandem/v1/client.pb.h"

namespace tandem::store {

struct StoredSchedule {
  v1::ScheduleStatus status;
  // How many times the firing that is due next has already failed.
  int64_t failures = 0;
};

absl::StatusOr<std::vector<StoredSchedule>> SchedulesOf(Database& database,
                                                        const std::string& project);
absl::StatusOr<std::vector<StoredSchedule>> DueSchedules(Database& database, absl::Time now);
absl::StatusOr<v1::ScheduleStatus> GetSchedule(Database& database, const std::string& project,
                                               const std::string& name);
absl::StatusOr<v1::SubmitBatchRequest> BatchOf(Database& database, const v1::Schedule& schedule);

absl::Status InsertSchedule(Database& database, const v1::ScheduleStatus& status,
                            const v1::SubmitBatchRequest& batch);
absl::Status DeleteSchedule(Database& database, const v1::Schedule& schedule);

struct ScheduledBatch {
  std::string id;
  std::string commit;
};

absl::Status RecordFiring(Database& database, const v1::Schedule& schedule,
                          const absl::StatusOr<ScheduledBatch>& outcome, absl::Time now);
// Sets the schedule's next time, unless the stored time no longer matches the one in `status`.
absl::Status Reschedule(Database& database, const v1::ScheduleStatus& status, absl::Time next,
                        int64_t failures);

absl::StatusOr<std::optional<ScheduledBatch>> FindBatchByKey(Database& database,
                                                             const std::string& project,
                                                             const std::string& idempotency_key);
absl::StatusOr<v1::Commit> NewestSyncedCommit(Database& database, const std::string& project,
                                              const std::string& branch);

absl::StatusOr<std::vector<std::string>> TreesOfSchedules(Database& database);
// Copies the trees that the schedules use from the attached database `live`, for a restore.
absl::Status CopyTreesOfSchedules(Database& database);

// Returns the ids of the branch's last commits, newest first.
absl::StatusOr<std::vector<std::string>> RecentSyncedCommits(Database& database,
                                                             const std::string& project,
                                                             const std::string& branch,
                                                             int64_t limit);

}  // namespace tandem::store
