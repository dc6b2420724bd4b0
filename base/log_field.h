#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace tandem {

// Comes before each field of a log line.
inline constexpr char kFieldMark = '\x1f';

// A named value for the end of a log line: LOG(INFO) << "started" << Field("job", id).
inline std::string Field(std::string_view name, const absl::AlphaNum& value) {
  std::string field = absl::StrCat(" ", name, "=", value);
  std::ranges::replace(field, kFieldMark, ' ');
  field.front() = kFieldMark;
  return field;
}

}  // namespace tandem
