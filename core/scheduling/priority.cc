#include "core/scheduling/priority.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "core/text/text.h"

namespace tandem {

absl::StatusOr<Priority> ParsePriority(std::string_view word, Priority fallback) {
  if (word.empty()) return fallback;
  const auto* const found = std::ranges::find(kPriorityWords, absl::AsciiStrToLower(word));
  if (found != kPriorityWords.end()) return static_cast<Priority>(found - kPriorityWords.begin());
  return absl::InvalidArgumentError(
      UnknownWord("priority", word, {kPriorityWords.begin(), kPriorityWords.end()}));
}

std::string Word(Priority priority) {
  return std::string(
      kPriorityWords.at(std::min(static_cast<size_t>(priority), kPriorityWords.size() - 1)));
}

}  // namespace tandem
