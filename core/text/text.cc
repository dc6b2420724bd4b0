#include "core/text/text.h"

#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "utf8_validity.h"

namespace tandem {
namespace {

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const size_t replace = diagonal + (letter == to[i] ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replace, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

// Counts a prefix of the valid word, such as "timeout" for "timeout_seconds", as one typo.
size_t SuggestionDistance(std::string_view typed, std::string_view valid) {
  return typed.size() > 2 && valid.starts_with(typed) ? 1 : EditDistance(typed, valid);
}

}  // namespace

absl::Status CheckText(std::string_view field, std::string_view text) {
  constexpr size_t kMaxNameBytes = 512;
  if (text.size() > kMaxNameBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(field, ": is longer than ", kMaxNameBytes, " bytes"));
  }
  if (Printable(text) != text) {
    return absl::InvalidArgumentError(absl::StrCat(field, ": must be one line of UTF-8 text"));
  }
  return absl::OkStatus();
}

std::string UnknownWord(std::string_view what, std::string_view word,
                        const std::vector<std::string>& valid) {
  constexpr size_t kMaxQuotedBytes = 80;
  constexpr size_t kMaxListed = 8;
  word = word.substr(0, kMaxQuotedBytes);
  const std::string typed = absl::AsciiStrToLower(word);
  const auto nearest = std::ranges::min_element(
      valid, {}, [&](const std::string& choice) { return SuggestionDistance(typed, choice); });
  std::string message = absl::StrCat("unknown ", what, " '", Printable(word), "'");
  if (nearest != valid.end()) absl::StrAppend(&message, "; did you mean '", *nearest, "'?");
  if (valid.size() > 1 && valid.size() <= kMaxListed) {
    absl::StrAppend(&message, " (one of ", absl::StrJoin(valid, ", "), ")");
  }
  return message;
}

bool GlobMatches(std::string_view glob, std::string_view text) {
  const std::string pattern = absl::StrReplaceAll(glob, {{"\\", "\\\\"}, {"[", "\\["}});
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

std::string ToValidUtf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t valid = utf8_range::SpanStructurallyValid(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += "\uFFFD";
    bytes.remove_prefix(valid + 1);
  }
}

bool IsValidUtf8(std::string_view bytes) { return utf8_range::IsStructurallyValid(bytes); }

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char byte : ToValidUtf8(text)) {
    if (absl::ascii_iscntrl(byte)) {
      absl::StrAppendFormat(&printable, "\\x%02x", byte);
    } else {
      printable += byte;
    }
  }
  return printable;
}

size_t CharacterCount(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
}

std::string_view LastLines(std::string_view text, int max_lines, size_t max_bytes) {
  text = absl::StripTrailingAsciiWhitespace(text);
  if (text.size() > max_bytes) text.remove_prefix(text.size() - max_bytes);
  for (size_t i = text.size(); i > 0; --i) {
    if (text[i - 1] == '\n' && --max_lines == 0) return text.substr(i);
  }
  return text;
}

void AppendKeepingEnd(std::string& tail, std::string_view more, size_t bytes) {
  tail += more;
  if (tail.size() > 2 * bytes) tail.erase(0, tail.size() - bytes);
}

std::string Counted(size_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace tandem
