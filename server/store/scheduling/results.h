// Stores the results of jobs.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/result.pb.h"

namespace tandem::store {

// Ends a job with this result, and adds the result to its series. Other jobs of the batch with the
// same baseline may gain a slow_baseline warning. Returns every job that changed.
absl::StatusOr<std::vector<JobKey>> RecordResult(Database& database, JobKey job,
                                                 std::optional<int64_t> attempt,
                                                 const v1::Result& reported);

// Stores the result of an attempt whose job will run again. Such a result never counts.
absl::Status RecordRetriedResult(Database& database, JobKey job, int64_t attempt,
                                 const v1::Result& result);

// Marks the job's results as no longer counting, before a rerun. The results stay stored.
absl::Status UncountResults(Database& database, JobKey job);

}  // namespace tandem::store
