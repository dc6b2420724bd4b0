#include "server/store/scheduling/holds.h"

#include <vector>

#include "absl/status/status_macros.h"

namespace tandem {

absl::Status store::SetHold(Database& database, const v1::Worker& worker, v1::WorkerState state,
                            const std::string& reason, const std::string& set_by) {
  // Tandem 0.4 stored a CPU worker's hold under its id, so match rows by their worker, not by key.
  const std::string key = WorkerKey(worker);
  std::vector<std::string> stored_keys;
  ABSL_RETURN_IF_ERROR(database.ForEach("SELECT key, worker FROM worker_holds", {},
                                        [&](const Row& row) -> absl::Status {
                                          v1::Worker held;
                                          ABSL_RETURN_IF_ERROR(row.Parse(1, held));
                                          if (WorkerKey(held) == key)
                                            stored_keys.push_back(row.Text(0));
                                          return absl::OkStatus();
                                        }));
  for (const std::string& stored_key : stored_keys) {
    ABSL_RETURN_IF_ERROR(database.Run("DELETE FROM worker_holds WHERE key = ?", {stored_key}));
  }
  if (state == v1::WORKER_STATE_ACTIVE) return absl::OkStatus();
  return database.Run("INSERT OR REPLACE INTO worker_holds VALUES (?, ?, ?, ?, ?)",
                      {key, state == v1::WORKER_STATE_QUARANTINED, reason, set_by, worker});
}

absl::StatusOr<Holds> store::AllHolds(Database& database) {
  Holds holds;
  // If rows of tandem 0.4 hold one worker under several ids, a quarantine comes last and wins.
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT worker, quarantined, reason, set_by FROM worker_holds ORDER BY quarantined", {},
      [&](const Row& row) -> absl::Status {
        v1::WorkerStatus hold;
        ABSL_RETURN_IF_ERROR(row.Parse(0, *hold.mutable_worker()));
        hold.set_state(row.Int(1) != 0 ? v1::WORKER_STATE_QUARANTINED : v1::WORKER_STATE_DRAINING);
        hold.set_reason(row.Text(2));
        hold.set_set_by(row.Text(3));
        holds[WorkerKey(hold.worker())] = hold;
        return absl::OkStatus();
      }));
  return holds;
}

}  // namespace tandem
