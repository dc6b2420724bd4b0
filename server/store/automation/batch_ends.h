// The batches whose end a webhook is to hear of.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/automation/announcement.h"
#include "server/store/database/sqlite.h"

namespace tandem::store {

struct BatchEnd {
  int64_t batch = 0;
  // Absent for a batch that the coordinator made up itself, or that ended long ago.
  std::optional<Announcement> news;
};

// Some of those that have ended.
absl::StatusOr<std::vector<BatchEnd>> FindBatchEnds(Database& database, absl::Time now);

// Unless a rerun has come between.
absl::Status AnnounceEnd(Database& database, const BatchEnd& end);

}  // namespace tandem::store
