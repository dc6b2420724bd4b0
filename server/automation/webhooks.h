// What AutomationService does with webhooks, and the posting of their messages. No status, log line
// or audit entry holds more of a URL than its origin.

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
absl::Status AnnounceBatchEnds(DatabaseAccess& access, absl::Time now);

// Posts a webhook's messages in order, until there are none or one has to wait.
absl::Status DeliverMessages(DatabaseAccess& access, const std::string& name,
                             const std::stop_token& stop);

}  // namespace tandem
