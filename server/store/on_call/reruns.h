// Queueing finished jobs again.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/store/scheduling/batches.h"

namespace tandem {

struct RerunChoice {
  // With their ids.
  std::map<JobKey, std::string> jobs;
  // An earlier request with the same id has queued them.
  bool repeated = false;
  std::vector<std::string> notes;
};

struct Rerun {
  // Of these three, what is left empty stays as it was.
  std::optional<Priority> priority;
  std::string by;
  std::string request_id;
  // As in PendingJob.
  uint32_t runs_left = 0;
  std::set<std::string> barred_machines;
};

namespace store {

// It is quick for a request that selects by job_ids alone. Any other may search the history.
absl::StatusOr<RerunChoice> ChooseForRerun(Database& database, const v1::RerunJobsRequest& request);

// Its results stay, but no longer count.
absl::StatusOr<PendingJob> QueueAgain(Database& database, JobKey job, const Rerun& rerun);

// If the queued job is the rerun of one that a worker had finished, has that result count again.
// Returns whether it did.
absl::StatusOr<bool> CallOffRerun(Database& database, JobKey job, const std::string& reason);

// The job has failed, that was on this worker, and its batch has not been cancelled.
absl::StatusOr<bool> FailureStandsOn(Database& database, JobKey job, const std::string& worker_id);

}  // namespace store
}  // namespace tandem
