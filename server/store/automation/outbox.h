// The durable queue of messages that have yet to be posted to webhooks.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "core/automation/webhook_message.h"
#include "server/store/database/sqlite.h"

namespace tandem::store {

// Queues a message for each webhook that subscribes to its event and project. Call this once, in
// the transaction that records the event.
absl::Status QueueMessage(Database& database, const WebhookMessage& message);

// Returns the names of the webhooks that have a message and are not waiting to retry.
absl::StatusOr<std::vector<std::string>> DueWebhooks(Database& database, absl::Time now);

struct QueuedMessage {
  int64_t id = 0;
  std::string webhook;
  std::string url;
  std::string body;
  absl::Time time;
  // How many posts to the webhook have failed in a row.
  int64_t failures = 0;
};

// Returns the webhook's oldest message, unless the webhook is waiting to retry.
absl::StatusOr<std::optional<QueuedMessage>> NextMessage(Database& database,
                                                         const std::string& webhook,
                                                         absl::Time now);

// Removes a message if it is still queued. It counts as delivered, or as dropped if `error` is set.
absl::Status FinishMessage(Database& database, const QueuedMessage& message,
                           const std::string& error);
// Records a failed post, and pauses the webhook. Does nothing if the message is no longer queued.
absl::Status PostponeMessage(Database& database, const QueuedMessage& message,
                             const std::string& error, absl::Time until);

// Drops the webhook's messages that were queued before `time`, at most 1,000 in one call.
absl::Status DropMessagesBefore(Database& database, const std::string& webhook, absl::Time time);

}  // namespace tandem::store
