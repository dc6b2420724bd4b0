// Reads, writes and locks files and folders.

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

// Returns a file's content. Stops reading and fails if the file is longer than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const fs::path& path, size_t max_bytes = size_t{64} << 20);

// Writes a file, and creates its missing parent folders.
absl::Status WriteFile(const fs::path& path, std::string_view content);

// Writes a file so that a crash or power loss leaves either the old content or the new.
absl::Status WriteFileDurably(const fs::path& path, std::string_view content);

absl::Status MakeFolders(const fs::path& path);

// Creates `folder` if it is missing: `fill` fills a temporary folder, which is then renamed.
// Nobody sees a half-filled folder, and if several processes try at once, the first wins.
absl::Status CreateFolderOnce(const fs::path& folder,
                              absl::FunctionRef<absl::Status(const fs::path& draft)> fill);

// Removes a file or a folder tree, and ignores errors.
void RemoveTree(const fs::path& path);

bool Exists(const fs::path& path);

// Returns a folder's entries in sorted order, or nothing if the folder cannot be read.
std::vector<fs::path> ListFolder(const fs::path& folder);

// Creates the file if needed and locks it while the descriptor stays open, so a dead process
// holds no lock. Returns nullopt if the file is already locked.
absl::StatusOr<std::optional<Fd>> TryLockFile(const fs::path& path);

// Returns tandem's folder below an XDG base folder, such as ("XDG_DATA_HOME", ".local/share").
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
