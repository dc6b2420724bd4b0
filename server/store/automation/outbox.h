// Telling webhooks of something, durably.

#pragma once

#include "core/automation/announcement.h"
#include "server/store/database/sqlite.h"

namespace tandem::store {

// Queues it for each webhook that wants it, if any does. Call it once, in the transaction that
// records the thing.
absl::Status Announce(Database& database, const Announcement& announcement);

}  // namespace tandem::store
