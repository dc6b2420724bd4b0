// Stores webhooks. Their queued messages are in outbox.h.

#pragma once

#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/automation.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ListWebhooksResponse> ListWebhooks(Database& database);
absl::StatusOr<v1::Webhook> GetWebhook(Database& database, const std::string& name);
absl::StatusOr<std::string> UrlOfWebhook(Database& database, const std::string& name);

// Adds a webhook, or returns false if an identical one exists. A clash of names is an error.
absl::StatusOr<bool> InsertWebhook(Database& database, const v1::Webhook& webhook,
                                   const std::string& url);
absl::Status RemoveWebhook(Database& database, const std::string& name);

}  // namespace tandem::store
