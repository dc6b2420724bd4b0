#pragma once

#include <filesystem>

#include "absl/status/statusor.h"

namespace tandem {

// Returns the socket of this user's coordinator for an existing database. The socket is named after
// the file's inode, so every path to the file finds it and no path is too long for a socket.
absl::StatusOr<std::filesystem::path> PrivateSocketOf(const std::filesystem::path& database);

}  // namespace tandem
