// Telling webhooks of something, durably.

#pragma once

#include "core/on_call/announcement.h"
#include "server/store/sqlite.h"

namespace tandem::store {

// Queues it for each webhook that wants it, if any does. Call it once, in the transaction that
// records the thing.
absl::Status Announce(Database& database, const Announcement& announcement);

}  // namespace tandem::store
