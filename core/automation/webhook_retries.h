// The rules for retrying a failed post to a webhook.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/time/time.h"

namespace tandem {

// A message that has waited this long is out of date, and is dropped.
inline constexpr absl::Duration kMaxMessageAge = absl::Hours(24);

// Returns false for a success, and for a refusal that a retry would only repeat.
bool IsWorthRetrying(int http_status);

// Returns how long to wait after `failures` failures in a row. `retry_after` is the last response's
// Retry-After header, or empty.
absl::Duration RetryDelay(int64_t failures, std::string_view retry_after, absl::Time now);

}  // namespace tandem
