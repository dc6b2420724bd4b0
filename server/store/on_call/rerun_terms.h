// What a rerun asks for beyond another attempt.

#pragma once

#include "server/store/scheduling/batches.h"

namespace tandem::store {

// Each is of the job's runs_left and barred_machines.
absl::Status ReadRerunTerms(Database& database, PendingJob& job);
absl::Status SaveRerunTerms(Database& database, const PendingJob& job);

}  // namespace tandem::store
