// Queueing finished jobs again.

#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/store/batches.h"

namespace tandem {

struct RerunChoice {
  // With their ids.
  std::map<JobKey, std::string> jobs;
  // An earlier request with the same id has queued them.
  bool repeated = false;
};

// What is left empty stays as it was.
struct Rerun {
  std::optional<Priority> priority;
  std::string by;
  std::string request_id;
};

namespace store {

absl::StatusOr<RerunChoice> ChooseForRerun(Database& database, const v1::RerunJobsRequest& request);

// Its results stay, but no longer count.
absl::StatusOr<PendingJob> QueueAgain(Database& database, JobKey job, const Rerun& rerun);

// The job has failed, that was on this worker, and its batch has not been cancelled.
absl::StatusOr<bool> FailureStandsOn(Database& database, JobKey job, const std::string& worker_id);

}  // namespace store
}  // namespace tandem
