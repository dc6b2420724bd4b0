// Results as history shows them, whether tandem measured them or they were imported.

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

// The newest of the commits that have such results, at most `limit`, oldest first. Pull requests
// count only if they are asked for.
absl::StatusOr<std::vector<CommitKey>> CommitsWithResults(Database& database,
                                                          const v1::SeriesFilter& series,
                                                          const std::string& commit_or_range,
                                                          size_t limit);

}  // namespace tandem::store
