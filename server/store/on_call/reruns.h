// Selects finished jobs, and queues them again.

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
  // The chosen jobs, with their public ids.
  std::map<JobKey, std::string> jobs;
  // An earlier request with the same id has already queued the jobs.
  bool repeated = false;
  std::vector<std::string> notes;
};

struct Rerun {
  // Each of the next three fields keeps the job's stored value if it is left empty.
  std::optional<Priority> priority;
  std::string by;
  std::string request_id;
  // The next two fields are as in PendingJob.
  uint32_t runs_left = 0;
  std::set<std::string> barred_machines;
};

namespace store {

// Chooses the jobs to rerun. This is quick for job_ids alone; other filters may search the history.
absl::StatusOr<RerunChoice> ChooseForRerun(Database& database, const v1::RerunJobsRequest& request);

// Queues the job again. Its results stay in the database, but no longer count.
absl::StatusOr<PendingJob> QueueAgain(Database& database, JobKey job, const Rerun& rerun);

// Reads the `runs_left` and `barred_machines` of the job's latest rerun into `job`.
absl::Status ReadRerunTerms(Database& database, PendingJob& job);

// Cancels a queued rerun, and makes the job's earlier result count again. Returns false, and does
// nothing, if no worker had finished the job before.
absl::StatusOr<bool> CallOffRerun(Database& database, JobKey job, const std::string& reason);

// Returns whether the job's latest attempt failed on this worker, and its batch is not cancelled.
absl::StatusOr<bool> LatestAttemptFailedOn(Database& database, JobKey job,
                                           const std::string& worker_id);

}  // namespace store
}  // namespace tandem
