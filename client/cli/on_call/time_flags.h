// Parses the flags that take a time, such as --since and --expires.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

enum class Direction { kPast, kFuture };

// Parses a date, or a span from now such as 30m, 12h, 7d or 2w. Returns microseconds since 1970.
absl::StatusOr<int64_t> ParseTimeFlag(std::string_view flag, std::string_view text,
                                      Direction direction);

}  // namespace tandem
