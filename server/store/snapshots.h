// What comparisons read: one commit's results, and the conditions under which they were measured.

#pragma once

#include <cstdint>

#include "core/history/snapshot.h"
#include "server/store/commits.h"
#include "server/store/sqlite.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

absl::StatusOr<Snapshot> GetSnapshot(Database& database, CommitKey commit,
                                     const v1::SeriesFilter& filter);

absl::StatusOr<Conditions> ConditionsOfResult(Database& database, int64_t result);

}  // namespace tandem::store
