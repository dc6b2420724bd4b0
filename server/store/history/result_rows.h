// Pages through the history's results, both measured and imported.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/history/commits.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

absl::StatusOr<v1::QueryResultsResponse> QueryResults(Database& database,
                                                      const v1::QueryResultsRequest& request);

// Returns the newest `limit` commits that have matching results, oldest first. Pull requests count
// only if `commit_or_range` is not empty.
absl::StatusOr<std::vector<CommitKey>> CommitsWithResults(Database& database,
                                                          const v1::SeriesFilter& series,
                                                          const std::string& commit_or_range,
                                                          size_t limit);

}  // namespace tandem::store
