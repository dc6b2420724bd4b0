// What comparisons read: one commit's results, and the conditions under which they were measured.

#pragma once

#include <cstdint>

#include "core/history/snapshot.h"
#include "server/store/database/sqlite.h"
#include "server/store/history/commits.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

absl::StatusOr<Snapshot> GetSnapshot(Database& database, CommitKey commit,
                                     const v1::SeriesFilter& filter);

absl::StatusOr<Conditions> ConditionsOfResult(Database& database, int64_t result);

// It is empty for a commit that the project does not have.
absl::StatusOr<Snapshot> GetImportedSnapshot(Database& database, const std::string& project,
                                             const std::string& commit);

// The valid runs that timed a candidate at `head` in turns with the same one at `base`, whether a
// user or a gate asked for them. Oldest first.
absl::StatusOr<std::vector<PairedRun>> GetPairedRuns(Database& database, const std::string& base,
                                                     CommitKey head,
                                                     const v1::SeriesFilter& filter);

// The key of the latest job that timed each series.
absl::StatusOr<std::vector<int64_t>> LatestTimedJobs(Database& database, CommitKey commit,
                                                     const v1::SeriesFilter& filter);

}  // namespace tandem::store
