// Parses dates and times as people, git and spreadsheets spell them.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// How to read 01/02/2024.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// Returns microseconds since 1970. A time without a zone is UTC, and a date alone means midnight.
// A date that could be read in two orders gives FAILED_PRECONDITION if `order` is unknown.
absl::StatusOr<int64_t> ParseDate(std::string_view text, DateOrder order = DateOrder::kUnknown);

// Returns ISO 8601 in UTC, such as "2024-02-01T12:00:00Z".
std::string FormatDate(int64_t microseconds);

}  // namespace tandem
