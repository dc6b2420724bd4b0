#include "core/priority.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "core/text.h"

namespace tandem {
namespace {

constexpr std::array<const char*, 4> kWords = {"low", "normal", "high", "urgent"};

}  // namespace

absl::StatusOr<Priority> ParsePriority(std::string_view word, Priority fallback) {
  if (word.empty()) return fallback;
  const auto* const found = std::ranges::find(kWords, absl::AsciiStrToLower(word));
  if (found != kWords.end()) return static_cast<Priority>(found - kWords.begin());
  return absl::InvalidArgumentError(UnknownWord("priority", word, {kWords.begin(), kWords.end()}));
}

std::string Word(Priority priority) {
  return kWords.at(std::min(static_cast<size_t>(priority), kWords.size() - 1));
}

}  // namespace tandem
