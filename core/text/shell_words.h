#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace tandem {

// Quoted, if a shell would otherwise take it for anything but one word.
inline std::string ShellWord(std::string_view text) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%+,-./:=@_", c);
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

// As a shell would read them back, word for word.
inline std::string ShellWords(const std::vector<std::string>& words) {
  return absl::StrJoin(
      words, " ", [](std::string* line, const std::string& word) { *line += ShellWord(word); });
}

}  // namespace tandem
