// Reads all runs of jobs, including those that a rerun has replaced, for verdicts on jobs and
// workers.

#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "core/on_call/verdict.h"
#include "server/store/scheduling/batches.h"

namespace tandem::store {

// SQL for the ids of all results of the job ?1. Each half of the union has an index of its own.
inline constexpr std::string_view kResultsOfJob =
    R"((SELECT id FROM results WHERE job_id = ?1 AND counted UNION ALL
        SELECT id FROM results WHERE job_id = ?1 AND NOT counted))";

absl::StatusOr<v1::GetVerdictsResponse> GetVerdicts(Database& database,
                                                    const v1::GetVerdictsRequest& request);

// If only one worker failed among `runs`, returns its record over its five jobs before the last
// failure and its five jobs after. Otherwise returns an empty record.
absl::StatusOr<WorkerRecord> RecordOfSuspect(Database& database, const std::vector<JobRun>& runs);

// Returns the gate's record of the worker that failed `attempt`. It is the record of
// RecordOfSuspect, made stricter: failures at `commit` do not count, since the change may be their
// cause, and older counterexamples do.
absl::StatusOr<WorkerRecord> RecordForGate(Database& database, int64_t attempt,
                                           const std::string& commit);

// Returns the WorkerKey of each worker on which the job has failed.
absl::StatusOr<std::set<std::string>> WorkersThatFailed(Database& database, JobKey job);

}  // namespace tandem::store
