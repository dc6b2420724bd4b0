// Reads all runs of jobs, including those that a rerun has replaced, for verdicts on jobs and
// workers.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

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

// Reads workers' records. The gate asks about every failed attempt, so all reads are cached.
class WorkerRecords {
 public:
  // A `gated_commit` makes the records stricter. Failures at that commit are left out, since the
  // change may be their cause, and recent counterexamples count even if they are not near.
  WorkerRecords(Database& database, std::optional<std::string> gated_commit)
      : database_(database), gated_commit_(std::move(gated_commit)) {}

  // Returns the record of the attempt's worker over its five jobs before and its five jobs after.
  absl::StatusOr<WorkerRecord> Around(int64_t attempt);

 private:
  struct WorkerHistory {
    JobRun suspect;
    // A restart can give a worker a new id.
    std::set<std::string> worker_ids;
    std::map<int64_t, JobKey> job_by_attempt;
    std::map<JobKey, WorkerRecord> record_by_job;
    // The recent jobs that this worker passed and another worker failed, once they are read.
    std::optional<std::set<JobKey>> counterexamples;
  };

  absl::Status LoadAttemptsNear(int64_t attempt);
  absl::StatusOr<WorkerRecord> RecordOfJob(WorkerHistory& history, JobKey job);
  absl::Status FindCounterexamples(WorkerHistory& history, int64_t attempt);

  Database& database_;
  const std::optional<std::string> gated_commit_;
  // Attempts are loaded in blocks of consecutive ids, for all workers at once.
  std::set<int64_t> loaded_blocks_;
  // The histories by WorkerKey, and by the bytes of a stored Worker, to parse those only once.
  std::map<std::string, WorkerHistory> workers_;
  std::map<std::string, WorkerHistory*> by_stored_worker_;
};

// Returns the WorkerKey of each worker on which the job has failed.
absl::StatusOr<std::set<std::string>> WorkersThatFailed(Database& database, JobKey job);

}  // namespace tandem::store
