// Webhooks, and the taking of their messages out of the outbox.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/automation.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ListWebhooksResponse> ListWebhooks(Database& database);
absl::StatusOr<v1::Webhook> GetWebhook(Database& database, const std::string& name);
absl::StatusOr<std::string> UrlOfWebhook(Database& database, const std::string& name);

// False if this very one was there already.
absl::StatusOr<bool> InsertWebhook(Database& database, const v1::Webhook& webhook,
                                   const std::string& url);
absl::Status RemoveWebhook(Database& database, const std::string& name);

// Those that have a message, and are not pausing.
absl::StatusOr<std::vector<std::string>> DueWebhooks(Database& database, absl::Time now);

struct OutgoingMessage {
  int64_t id = 0;
  std::string webhook;
  std::string url;
  std::string body;
  absl::Time time;
  // Of its webhook, in a row.
  int64_t failures = 0;
};

// Its oldest, unless it is pausing.
absl::StatusOr<std::optional<OutgoingMessage>> NextMessage(Database& database,
                                                           const std::string& webhook,
                                                           absl::Time now);

// These two do nothing if the message has gone meanwhile. With an error, it counts as dropped.
absl::Status SettleMessage(Database& database, const OutgoingMessage& message,
                           const std::string& error);
absl::Status PostponeMessage(Database& database, const OutgoingMessage& message,
                             const std::string& error, absl::Time until);

// At least the oldest, if it is that old.
absl::Status DropMessagesBefore(Database& database, const std::string& webhook, absl::Time time);

}  // namespace tandem::store
