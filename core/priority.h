#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// The numbers are stored.
enum class Priority { kLow = 0, kNormal = 1, kHigh = 2, kUrgent = 3 };

// `fallback` is for an empty word.
absl::StatusOr<Priority> ParsePriority(std::string_view word,
                                       Priority fallback = Priority::kNormal);
std::string Word(Priority priority);

}  // namespace tandem
