// Writes an import in many transactions. Its results are visible only once it is finished, and at
// most one import is unfinished.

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
  // InsertImportedRows clears the record's fields that the series and the commit hold.
  v1::Record* record = nullptr;
};

// This many rows share one statement, because starting a statement costs more than a row does.
inline constexpr size_t kRowsInStatement = 32;

// Returns a key that is equal for the records of one series.
std::string SeriesKeyOf(const v1::Record& record);

absl::StatusOr<std::filesystem::path> DatabaseFolder(Database& database);

absl::StatusOr<bool> IsImported(Database& database, const Import& import);

// Deletes a part of an interrupted import's rows. Returns whether all of them are gone.
absl::StatusOr<bool> DiscardUnfinishedImport(Database& database);

// Inserts the import's row, and sets `import.key`.
absl::Status BeginImport(Database& database, Import& import);
// Must start each later transaction. Fails if a backup was restored since the previous transaction.
absl::Status ContinueImport(Database& database, Import& import);
absl::StatusOr<int64_t> UpsertImportedSeries(Database& database, const Import& import,
                                             const v1::Record& record);
absl::StatusOr<CommitKey> UpsertImportedCommit(Database& database, const Import& import,
                                               const v1::Record& record);
absl::Status InsertImportedRows(Database& database, const Import& import,
                                std::span<const ImportedRow> rows);
absl::Status FinishImport(Database& database, const Import& import);

}  // namespace tandem::store
