
#pragma once

#include "server/store/scheduling/batches.h"

namespace tandem::store {

// Reads the `runs_left` and `barred_machines` of the job's latest rerun into `job`.
absl::Status ReadRerunTerms(Database& database, PendingJob& job);
absl::Status SaveRerunTerms(Database& database, const PendingJob& job);

}  // namespace tandem::store
