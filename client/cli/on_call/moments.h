// Times on the command line, as microseconds since 1970.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

enum class Direction { kPast, kFuture };

// A date, or a span from now such as 30m, 12h, 7d or 2w.
absl::StatusOr<int64_t> ReadMoment(std::string_view flag, std::string_view text,
                                   Direction direction);

}  // namespace tandem
