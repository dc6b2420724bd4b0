#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace tandem {

// Where this user's coordinator of an existing database listens. It goes by the file's inode, so
// every path to the file leads to it, and no path is too long for a socket.
absl::StatusOr<std::filesystem::path> PrivateSocketOf(const std::filesystem::path& database);

}  // namespace tandem
