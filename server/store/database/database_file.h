#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "base/fd.h"
#include "server/store/database/sqlite.h"

namespace tandem {

// The files of migrations/, in order. The schema's version is the number that have been applied.
std::span<const EmbeddedFile> MigrationFiles();

// The right to be a database's one coordinator. It must outlive the connections that it opens, and
// a process must not try for it again meanwhile: closing any descriptor of a file drops SQLite's
// locks.
class DatabaseFile {
 public:
  // Creates the file if need be. Empty if another coordinator has it.
  static absl::StatusOr<std::optional<DatabaseFile>> TryAcquire(const std::filesystem::path& path);

  // Brings the schema up to date. Refuses, untouched, a file that is not tandem's or is too new.
  absl::StatusOr<Database> OpenForWriting(
      std::span<const EmbeddedFile> migrations = MigrationFiles()) const;

  // For reading, whatever its schema, so that an older tandem can still open it afterwards.
  absl::StatusOr<Database> OpenAsItIs() const;

  // Call after OpenForWriting.
  absl::StatusOr<Database> OpenForReading() const;

  const std::filesystem::path& path() const { return path_; }

 private:
  DatabaseFile(std::filesystem::path path, Fd lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  absl::Status CheckHeader(size_t known_version) const;
  absl::Status CheckVersion(int64_t version, size_t known_version) const;

  std::filesystem::path path_;
  Fd lock_;
};

}  // namespace tandem
