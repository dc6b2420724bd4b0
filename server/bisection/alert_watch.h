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

// Has new alerts confirmed, announces each once, and starts searches for them. It keeps nothing of
// the database in memory, and sleeps until `news` rings.
class AlertWatch {
 public:
  // At most `most_searches` of its own run at a time.
  AlertWatch(DatabaseAccess& database, Bisector& bisector, WakeEvent& news, uint32_t most_searches);

 private:
  using Changes = std::span<const store::StoredChange>;

  void KeepWatching(const std::stop_token& stop);
  absl::Status Look(const std::stop_token& stop);
  // These changes begin at one commit, and have not been announced.
  absl::Status Settle(Changes changes);
  // Returns whether the alert has to wait, which it need not if none of these can be run.
  absl::StatusOr<bool> ConfirmLargest(Changes slowdowns);
  absl::Status Announce(Changes changes);
  absl::Status StartSearches();
  absl::StatusOr<bool> HasRoomFor(std::string_view origin, uint32_t most);

  DatabaseAccess& database_;
  Bisector& bisector_;
  WakeEvent& news_;
  const uint32_t most_searches_;
  std::jthread thread_;
};

}  // namespace tandem
