// Commits, and their order: by commit time, but always after their parents.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/batch.pb.h"

namespace tandem::store {

// A commit's row.
using CommitKey = int64_t;

// A later batch may know what an earlier one did not, but does not change what is known.
absl::StatusOr<CommitKey> UpsertCommit(Database& database, const std::string& project,
                                       const v1::Commit& commit);

enum class Synced { kAdded, kUpdated, kUnchanged };

// What git says replaces what was known.
absl::StatusOr<Synced> SyncCommit(Database& database, const std::string& project,
                                  const std::string& trunk, const v1::Commit& commit);

// The one whose id is `prefix`, or else the only one that starts with it.
absl::StatusOr<std::optional<CommitKey>> FindCommitByPrefix(Database& database,
                                                            const std::string& project,
                                                            const std::string& prefix);
// The same, where there must be one.
absl::StatusOr<CommitKey> ResolveCommit(Database& database, const std::string& project,
                                        const std::string& prefix);

// The id of the commit that FindCommitByPrefix finds, or else `prefix`.
absl::StatusOr<std::string> FullId(Database& database, const std::string& project,
                                   const std::string& prefix);

// The synced commit that `id` abbreviates as git would, or else `id`.
absl::StatusOr<std::string> ExpandAbbreviation(Database& database, const std::string& project,
                                               const std::string& id);

absl::StatusOr<v1::Commit> GetCommit(Database& database, CommitKey key);

}  // namespace tandem::store
