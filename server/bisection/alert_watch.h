#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <string_view>
#include <thread>

#include "absl/status/statusor.h"
#include "base/clock.h"
#include "server/store/database/database_access.h"

namespace tandem {

class Bisector;

namespace store {
struct StoredChange;
}  // namespace store

// A thread that starts paired runs to confirm new alerts, announces each alert once, and bisects
// the confirmed ones. It keeps all state in the database, and sleeps until `wake` is notified.
class AlertWatch {
 public:
  // At most `max_bisections` automatic bisections run at a time; 0 turns them off.
  AlertWatch(DatabaseAccess& database, Bisector& bisector, WakeEvent& wake,
             uint32_t max_bisections);

 private:
  using Changes = std::span<const store::StoredChange>;

  void Run(const std::stop_token& stop);
  absl::Status CheckAlerts(const std::stop_token& stop);
  // Handles one alert, given as its unannounced changes, which all begin at one commit.
  absl::Status ConfirmOrAnnounce(Changes changes);
  // Starts to confirm the first of `slowdowns` that can be rerun, if there is room. Returns whether
  // the alert must wait, which is false only if none can be rerun.
  absl::StatusOr<bool> ConfirmLargest(Changes slowdowns);
  absl::Status Announce(Changes changes);
  absl::Status StartBisections();
  absl::StatusOr<bool> HasRoomFor(std::string_view origin, uint32_t limit);

  DatabaseAccess& database_;
  Bisector& bisector_;
  WakeEvent& wake_;
  const uint32_t max_bisections_;
  std::jthread thread_;
};

}  // namespace tandem
