// Writes the webhook messages for a finished bisection and for a new alert.

#pragma once

#include <string>

#include "core/automation/webhook_message.h"
#include "tandem/v1/bisect.pb.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

WebhookMessage BisectionMessage(const v1::Bisection& ended);

// Each of the alert's changes must have its series filled in, and must not be an improvement.
WebhookMessage AlertMessage(const std::string& project, const v1::Alert& alert);

}  // namespace tandem
