#include "core/text/display.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace tandem {

std::string ShortCommit(const std::string& id) {
  constexpr size_t kShortDigits = 10;
  constexpr size_t kMinHashDigits = 40;
  const bool is_hash =
      id.size() >= kMinHashDigits && id.find_first_not_of("0123456789abcdef") == std::string::npos;
  return is_hash ? id.substr(0, kShortDigits) : id;
}

std::string FormatTimestamp(int64_t time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

std::string FormatMinute(int64_t time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromUnixMicros(time), absl::UTCTimeZone());
}

std::string ShellWord(std::string_view text) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%+,-./:=@_", c);
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

std::string ShellWords(const std::vector<std::string>& words) {
  return absl::StrJoin(
      words, " ", [](std::string* line, const std::string& word) { *line += ShellWord(word); });
}

}  // namespace tandem
