// All of a job's results, and not only the one that counts.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "core/on_call/verdict.h"
#include "server/store/scheduling/batches.h"

namespace tandem::store {

// SQL for the keys of the results of the job ?1. Each half has an index of its own.
inline constexpr std::string_view kResultsOfJob =
    R"((SELECT id FROM results WHERE job_id = ?1 AND counted UNION ALL
        SELECT id FROM results WHERE job_id = ?1 AND NOT counted))";

absl::StatusOr<v1::GetVerdictsResponse> GetVerdicts(Database& database,
                                                    const v1::GetVerdictsRequest& request);

// Of the attempt's worker, over its few attempts at other jobs before and after.
absl::StatusOr<WorkerRecord> RecordAround(Database& database, int64_t attempt);

// As MachineOf names them.
absl::StatusOr<std::set<std::string>> MachinesThatFailed(Database& database, JobKey job);

}  // namespace tandem::store
