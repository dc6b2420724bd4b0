// Adds, removes and tests webhooks, and posts their messages. A webhook's URL is a secret, so
// errors, logs and audit entries show only its origin.

#pragma once

#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "server/store/database/database_access.h"
#include "tandem/v1/automation.pb.h"

namespace tandem {

absl::StatusOr<v1::AddWebhookResponse> AddWebhook(DatabaseAccess& access,
                                                  const v1::AddWebhookRequest& request,
                                                  const std::string& actor);
absl::StatusOr<v1::RemoveWebhookResponse> RemoveWebhook(DatabaseAccess& access,
                                                        const std::string& name,
                                                        const std::string& actor);
absl::StatusOr<v1::TestWebhookResponse> TestWebhook(DatabaseAccess& access, const std::string& name,
                                                    const std::string& actor);

// Queues a message for each awaited batch that has ended.
absl::Status QueueBatchEndMessages(DatabaseAccess& access, absl::Time now);

// Posts a webhook's messages in order, until none is left or a post has to be retried later.
absl::Status DeliverMessages(DatabaseAccess& access, const std::string& name,
                             const std::stop_token& stop);

}  // namespace tandem
