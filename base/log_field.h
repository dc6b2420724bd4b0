// Adds named values to log lines.

#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tandem {

// This character precedes each field of a log line.
inline constexpr char kFieldMark = '\x1f';

// Formats a named value for the end of a log line: LOG(INFO) << "started" << Field("job", id).
inline std::string Field(std::string_view name, const absl::AlphaNum& value) {
  std::string field = absl::StrCat(" ", name, "=", value);
  std::ranges::replace(field, kFieldMark, ' ');
  field.front() = kFieldMark;
  return field;
}

}  // namespace tandem
