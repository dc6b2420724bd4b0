#include "core/formats/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tandem {
namespace {

std::optional<double> ParsePlain(std::string_view text) {
  absl::ConsumePrefix(&text, "+");
  double value = 0;
  const char* const last = text.end();
  const auto [end, error] = std::from_chars(text.begin(), last, value);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

bool AllDigits(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isdigit); }

// Parses with `decimal` as the decimal mark. The other mark, a space or an apostrophe may separate
// thousands.
std::optional<double> ParseWith(std::string_view text, char decimal) {
  const std::string simple = absl::StrReplaceAll(
      text, {{"\u00a0", " "}, {"\u202f", " "}, {"'", " "}, {"\u2019", " "}, {"\u2212", "-"}});
  const size_t mark = simple.find(decimal);
  const std::string_view whole = std::string_view(simple).substr(0, mark);
  const std::vector<std::string_view> groups =
      absl::StrSplit(whole, absl::ByAnyChar(decimal == '.' ? ", " : ". "));
  if (groups.size() > 1) {
    const std::string_view first = absl::StripPrefix(groups[0], "-");
    if (first.empty() || first.size() > 3 || first[0] == '0') return std::nullopt;
    for (size_t i = 1; i < groups.size(); ++i) {
      if (groups[i].size() != 3 || !AllDigits(groups[i])) return std::nullopt;
    }
  }
  std::string plain = absl::StrJoin(groups, "");
  if (mark != std::string::npos) absl::StrAppend(&plain, ".", simple.substr(mark + 1));
  return ParsePlain(plain);
}

}  // namespace

bool IsAmbiguousNumber(std::string_view text) {
  absl::ConsumePrefix(&text, "-");
  if (text.size() < 5 || text.size() > 7 || text[0] == '0') return false;
  const size_t mark = text.size() - 4;
  return (text[mark] == '.' || text[mark] == ',') && AllDigits(text.substr(0, mark)) &&
         AllDigits(text.substr(mark + 1));
}

DecimalMark MarkShownBy(std::string_view text) {
  if (text.find_first_of(".,") == std::string_view::npos) return DecimalMark::kUnknown;
  const bool point = ParseWith(text, '.').has_value();
  const bool comma = ParseWith(text, ',').has_value();
  if (point == comma) return DecimalMark::kUnknown;
  return point ? DecimalMark::kPoint : DecimalMark::kComma;
}

std::optional<double> ParseNumber(std::string_view text, DecimalMark mark) {
  if (IsAmbiguousNumber(text)) {
    if (mark == DecimalMark::kUnknown) return std::nullopt;
    return ParseWith(text, mark == DecimalMark::kComma ? ',' : '.');
  }
  if (const auto plain = ParsePlain(text)) return plain;
  if (const auto with_comma = ParseWith(text, ',')) return with_comma;
  return ParseWith(text, '.');
}

bool IsMissing(std::string_view text) {
  if (text.empty()) return true;
  if (absl::ascii_isdigit(text[0])) return false;
  constexpr auto kWords =
      std::to_array<std::string_view>({"n/a", "na", "#n/a", "null", "none", "-"});
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return absl::EqualsIgnoreCase(text, word); });
}

}  // namespace tandem
