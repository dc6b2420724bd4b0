// An import is written in many transactions, and its results show only once it is finished. At most
// one is unfinished.

#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "server/store/database/sqlite.h"
#include "server/store/history/commits.h"
#include "tandem/v1/record.pb.h"

namespace tandem::store {

struct Import {
  std::string project;
  std::string digest;
  std::string source;
  int64_t key = 0;
  int64_t transactions = 0;
};

struct ImportedRow {
  int64_t series = 0;
  CommitKey commit = 0;
  // Inserting takes from it what its series and commit say.
  v1::Record* record = nullptr;
};

// So many rows share one statement, whose start costs more than a row does.
inline constexpr size_t kRowsInStatement = 32;

// Equal for records of one series.
std::string SeriesKeyOf(const v1::Record& record);

absl::StatusOr<std::filesystem::path> DatabaseFolder(Database& database);

absl::StatusOr<bool> IsImported(Database& database, const Import& import);

// Deletes some of what an interrupted import left. Returns whether all of it is gone.
absl::StatusOr<bool> DiscardUnfinishedImport(Database& database);

// Sets its key.
absl::Status BeginImport(Database& database, Import& import);
// Call it first in each later transaction. Fails if a backup has been restored since the last.
absl::Status ContinueImport(Database& database, Import& import);
absl::StatusOr<int64_t> UpsertImportedSeries(Database& database, const Import& import,
                                             const v1::Record& record);
absl::StatusOr<CommitKey> UpsertImportedCommit(Database& database, const Import& import,
                                               const v1::Record& record);
absl::Status InsertImportedRows(Database& database, const Import& import,
                                std::span<const ImportedRow> rows);
absl::Status FinishImport(Database& database, const Import& import);

}  // namespace tandem::store
