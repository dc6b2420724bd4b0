#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/fd.h"

namespace tandem {

namespace fs = std::filesystem;

// Fails, having read little more than that, if the file is longer than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t max_bytes = size_t{64} << 20);

// Creates missing folders on the way.
absl::Status WriteFile(const fs::path& path, std::string_view content);

// After a crash or power loss the file is whole or as it was before.
absl::Status WriteFileDurably(const fs::path& path, std::string_view content);

absl::Status MakeFolders(const fs::path& path);

// Unless the folder exists, has `fill` make it under another name and then moves it into place. So
// nobody sees it half-filled, and of several processes that try at once the first wins.
absl::Status CreateFolderOnce(const fs::path& folder,
                              absl::FunctionRef<absl::Status(const fs::path& draft)> fill);

// Best effort.
void RemoveTree(const fs::path& path);

bool Exists(const fs::path& path);

// Sorted; empty if the folder cannot be read.
std::vector<fs::path> ListFolder(const fs::path& folder);

// Creates the file if need be and locks it for as long as the descriptor is open, so that a dead
// process holds no lock. Empty if another has the lock.
absl::StatusOr<std::optional<Fd>> TryLockFile(const fs::path& path);

// tandem's folder below an XDG base folder, such as ("XDG_DATA_HOME", ".local/share").
fs::path UserFolder(const char* variable, const fs::path& default_below_home);

// Removes a folder at the end of a scope.
class ScopedFolder {
 public:
  explicit ScopedFolder(fs::path path) : path_(std::move(path)) {}
  ScopedFolder(const ScopedFolder&) = delete;
  ScopedFolder& operator=(const ScopedFolder&) = delete;
  ~ScopedFolder() { RemoveTree(path_); }

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace tandem
