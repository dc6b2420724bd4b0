// What is done to a database as a whole.

#pragma once

#include <filesystem>

#include "server/store/database/sqlite.h"
#include "tandem/v1/admin.pb.h"

namespace tandem::store {

// Checks the file's structure and the store's own rules.
absl::StatusOr<v1::CheckDatabaseResponse> CheckDatabase(Database& database);

// The same, as a status that names the first problem.
absl::Status CheckCopy(Database& copy);

// Makes a new file that needs no write-ahead log beside it, from one snapshot.
absl::Status CopyToFile(Database& database, const std::filesystem::path& file);

// Adds the tokens, revocations, holds, schedules, webhooks and audit entries of the database in
// `file`.
absl::Status CarryOverSettings(Database& database, const std::filesystem::path& file);

// Moves what it can of the write-ahead log into the file, so that the writer has little left to do.
absl::Status Checkpoint(Database& database);

// Each removes those of a few attempts that ended before the time, and says whether it found any.
absl::StatusOr<bool> RemoveOldLogs(Database& database, absl::Time before);
absl::StatusOr<bool> RemoveOldArtifacts(Database& database, absl::Time before);

}  // namespace tandem::store
