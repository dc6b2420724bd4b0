#pragma once

#include <algorithm>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"

namespace tandem {

// Of a schedule or a webhook. The error does not quote it, as it may be a URL in the wrong place.
inline absl::Status CheckPlainName(const std::string& name) {
  constexpr size_t kLongest = 64;
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (!name.empty() && name.size() <= kLongest && std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("name: must be 1 to 64 letters, digits, '.', '_' or '-'");
}

}  // namespace tandem
