// An import is written in many transactions, and its results show only once it is finished. At most
// one is unfinished.

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "server/store/commits.h"
#include "server/store/sqlite.h"
#include "tandem/v1/record.pb.h"

namespace tandem::store {

struct Import {
  std::string project;
  std::string digest;
  std::string source;
  int64_t key = 0;
  // Written so far.
  size_t rows = 0;
};

struct RowPlace {
  int64_t series = 0;
  CommitKey commit = 0;
  absl::Time import_time;
};

// Equal for records of one series.
std::string SeriesKeyOf(const v1::Record& record);

absl::StatusOr<std::filesystem::path> DatabaseFolder(Database& database);

absl::StatusOr<bool> IsImported(Database& database, const Import& import);

// Deletes some of what an interrupted import left. Returns whether all of it is gone.
absl::StatusOr<bool> DiscardUnfinishedImport(Database& database);

// Sets its key.
absl::Status BeginImport(Database& database, Import& import);
// Fails if the database has been restored from a backup since.
absl::Status CheckImportIsOpen(Database& database, const Import& import);
absl::StatusOr<int64_t> UpsertImportedSeries(Database& database, const Import& import,
                                             const v1::Record& record);
absl::StatusOr<CommitKey> UpsertImportedCommit(Database& database, const Import& import,
                                               const v1::Record& record);
// Takes from the record what its series and commit say.
absl::Status InsertImportedRow(Database& database, const Import& import, const RowPlace& place,
                               v1::Record& record);
absl::Status CountImportedRows(Database& database, Import& import, size_t more);
absl::Status FinishImport(Database& database, const Import& import);

}  // namespace tandem::store
