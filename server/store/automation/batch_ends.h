// Finds the batches that have ended, and queues a webhook message for each.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/automation/webhook_message.h"
#include "server/store/database/sqlite.h"

namespace tandem::store {

struct BatchEnd {
  int64_t batch = 0;
  // Absent for a follow-up, and for a batch that ended too long ago to report.
  std::optional<WebhookMessage> message;
};

// Returns up to 100 ended batches that webhooks are waiting for.
absl::StatusOr<std::vector<BatchEnd>> FindBatchEnds(Database& database, absl::Time now);

// Queues the message and stops waiting for the batch, unless a rerun has reopened the batch.
absl::Status QueueBatchEndMessage(Database& database, const BatchEnd& end);

}  // namespace tandem::store
