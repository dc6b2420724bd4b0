// The priority levels of jobs.

#pragma once

#include <array>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// The database stores these numbers, so they must not change.
enum class Priority { kLow = 0, kNormal = 1, kHigh = 2, kUrgent = 3 };
inline constexpr auto kPriorityWords =
    std::to_array<std::string_view>({"low", "normal", "high", "urgent"});

// Returns `fallback` if the word is empty.
absl::StatusOr<Priority> ParsePriority(std::string_view word,
                                       Priority fallback = Priority::kNormal);
std::string Word(Priority priority);

}  // namespace tandem
