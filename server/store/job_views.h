// Jobs and results as clients see them.

#pragma once

#include "server/store/batches.h"
#include "server/store/sqlite.h"
#include "tandem/v1/client.pb.h"

namespace tandem::store {

// Without the activity and the waiting reason, which are not stored.
absl::StatusOr<v1::Job> GetJob(Database& database, JobKey key);

absl::StatusOr<v1::ListResultsResponse> ListResults(Database& database,
                                                    const v1::ListResultsRequest& request);

}  // namespace tandem::store
