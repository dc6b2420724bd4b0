// What to do after posting to a webhook.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/time/time.h"

namespace tandem {

// A message that has waited this long is news no more, and is given up.
inline constexpr absl::Duration kLifeOfMessage = absl::Hours(24);

// False for a success, and for a refusal that would only be repeated.
bool IsWorthRetrying(int http_status);

// After so many failures in a row, of which the last came with this Retry-After header, if any.
absl::Duration PauseAfter(int64_t failures, std::string_view retry_after, absl::Time now);

}  // namespace tandem
