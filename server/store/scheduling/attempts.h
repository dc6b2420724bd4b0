// Stores attempts: which worker ran a job, under which lease, and how the run ended.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

enum class Outcome { kRunning, kFinished, kLost, kReleased, kCancelled };

struct Attempt {
  int64_t key = 0;
  JobKey job = 0;
  std::string token;
  std::string worker_id;
  std::string request_id;
  Outcome outcome = Outcome::kRunning;
  // This is the job's latest attempt, and the job has not ended.
  bool current = false;
  // The name of the token that took the lease. Empty if tokens were not required.
  std::string holder;
  bool retried = false;
};

namespace store {

// Marks the job as running, with its spec settled for the worker's device.
absl::StatusOr<Attempt> StartAttempt(Database& database, JobKey job,
                                     const v1::AcquireLeaseRequest& request,
                                     const std::string& holder);

// Returns the attempt's lease, without its duration.
absl::StatusOr<v1::Lease> LeaseOf(Database& database, const Attempt& attempt);

absl::StatusOr<std::optional<Attempt>> FindAttempt(Database& database, const std::string& token);
absl::StatusOr<std::vector<Attempt>> RunningAttempts(Database& database);

absl::StatusOr<v1::Worker> WorkerOf(Database& database, const Attempt& attempt);

absl::Status EndAttempt(Database& database, const Attempt& attempt, Outcome outcome,
                        bool retried = false);
// Counts the job's attempts that were lost or retried since the job's latest rerun.
absl::StatusOr<int64_t> CountFaults(Database& database, JobKey job);

}  // namespace store
}  // namespace tandem
