#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/result.pb.h"

namespace tandem::store {

// Ends a job with this result and files it in its series. A result is also evidence about others of
// its batch that share its baseline, which may gain a warning; returns all the jobs that changed.
absl::StatusOr<std::vector<JobKey>> RecordResult(Database& database, JobKey job,
                                                 std::optional<int64_t> attempt,
                                                 const v1::Result& reported);

// Keeps the result of an attempt after which its job is to run again. It never counts.
absl::Status RecordRetriedResult(Database& database, JobKey job, int64_t attempt,
                                 const v1::Result& result);

// Before a rerun: the job's results stay, but no longer count.
absl::Status UncountResults(Database& database, JobKey job);

}  // namespace tandem::store
