#pragma once

#include <string>

namespace tandem {

// A git hash's first ten digits; any other id whole.
inline std::string ShortCommit(const std::string& id) {
  constexpr size_t kShort = 10;
  constexpr size_t kFullSha = 40;
  const bool sha =
      id.size() >= kFullSha && id.find_first_not_of("0123456789abcdef") == std::string::npos;
  return sha ? id.substr(0, kShort) : id;
}

}  // namespace tandem
