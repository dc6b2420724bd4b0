#include "server/store/automation/outbox.h"

#include "absl/time/clock.h"
#include "base/ids.h"

namespace tandem::store {

absl::Status Announce(Database& database, const Announcement& announcement) {
  return database.Run(
      R"(INSERT INTO outbox (webhook, time, body) SELECT name, ?, ? FROM webhooks
         WHERE url != '' AND project IN ('', ?) AND instr(events, ?))",
      {absl::Now(), WebhookBody(announcement, RandomId(20)), announcement.project,
       announcement.event});
}

}  // namespace tandem::store
