#include "server/store/scheduling/holds.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"

namespace tandem {

std::string HoldKeyOf(const v1::Worker& worker) {
  const v1::Device& device = worker.device();
  if (device.kind() == kCpu || device.id().empty()) return worker.id();
  return absl::StrCat(worker.host(), "/", device.id());
}

absl::Status store::SetHold(Database& database, const v1::Worker& worker, v1::WorkerState state,
                            const std::string& reason, const std::string& set_by) {
  const std::string key = HoldKeyOf(worker);
  if (state == v1::WORKER_STATE_ACTIVE) {
    return database.Run("DELETE FROM worker_holds WHERE key = ?", {key});
  }
  return database.Run("INSERT OR REPLACE INTO worker_holds VALUES (?, ?, ?, ?, ?)",
                      {key, state == v1::WORKER_STATE_QUARANTINED, reason, set_by, worker});
}

absl::StatusOr<Holds> store::AllHolds(Database& database) {
  Holds holds;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT key, quarantined, reason, set_by, worker FROM worker_holds", {}, [&](const Row& row) {
        v1::WorkerStatus& hold = holds[row.Text(0)];
        hold.set_state(row.Int(1) != 0 ? v1::WORKER_STATE_QUARANTINED : v1::WORKER_STATE_DRAINING);
        hold.set_reason(row.Text(2));
        hold.set_set_by(row.Text(3));
        return row.Parse(4, *hold.mutable_worker());
      }));
  return holds;
}

}  // namespace tandem
