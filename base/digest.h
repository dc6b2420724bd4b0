#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tandem {

// A hexadecimal digest of the parts, which also depends on where each ends.
std::string Digest(const std::vector<std::string>& parts);

// Reads the file a piece at a time.
absl::StatusOr<std::string> DigestOfFile(const std::filesystem::path& path);

}  // namespace tandem
