// Jobs and results as clients see them.

#pragma once

#include <string>

#include "server/store/database/sqlite.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

// A reply takes no more jobs after this, to stay within the 4 MiB that gRPC clients accept by
// default.
inline constexpr size_t kFullReplyBytes = size_t{2} << 20;

// Without the activity and the waiting reason, which are not stored.
absl::StatusOr<v1::Job> GetJob(Database& database, JobKey key);

// The job as if this one of its results were its whole result.
absl::StatusOr<v1::Job> JobOfResult(Database& database, JobKey key, int64_t result);

absl::StatusOr<v1::ListAttemptsResponse> ListAttempts(Database& database,
                                                      const std::string& job_id);

}  // namespace tandem::store
