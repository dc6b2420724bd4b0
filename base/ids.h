// Makes identifiers: random ids, and digests of content.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem {

// Returns random lower-case letters and digits, five bits each. The id starts with a letter, so
// that no tool mistakes the id for a number.
std::string RandomId(int length);

// Returns a hexadecimal digest of `parts`. The digest also depends on where each part ends.
std::string Digest(const std::vector<std::string>& parts);

// Returns a digest of a file's content, without holding the whole file in memory.
absl::StatusOr<std::string> DigestOfFile(const std::filesystem::path& path);

}  // namespace tandem
