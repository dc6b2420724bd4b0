// Batches and their jobs. Here and in the other parts of the store, a function that writes must be
// called within a transaction.

#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/job/job_id.h"
#include "core/scheduling/placement.h"
#include "core/scheduling/priority.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// A job's row. Keys grow in the order of submission.
using JobKey = int64_t;

// All that scheduling needs to know of a job.
struct PendingJob {
  JobKey key = 0;
  // Its batch's row, and its place in that batch.
  int64_t batch = 0;
  uint32_t position = 0;
  Needs needs;
  absl::Duration queue_timeout;
  bool exit_on_accuracy_failure = false;
  // Whoever asked for it last.
  std::string submitter;
  Priority priority = Priority::kNormal;
  // As store::KindOf gives it.
  std::string kind;
  std::optional<double> expected_seconds;
  // Those that lost it, or were blamed for its failure.
  std::set<std::string> workers_to_avoid;
  // Of a rerun: the runs to follow this one, and where it must not run, as WorkerKey names that.
  uint32_t runs_left = 0;
  std::set<std::string> barred_machines;

  std::string id() const { return JobId{needs.batch_id, position}.ToString(); }
};

namespace store {

// The batch that an earlier request with this idempotency key made, if any.
absl::StatusOr<std::optional<v1::SubmitBatchResponse>> FindRepeat(
    Database& database, const v1::SubmitBatchRequest& request);

absl::StatusOr<std::vector<PendingJob>> InsertBatch(Database& database, const std::string& batch_id,
                                                    const v1::SubmitBatchRequest& request,
                                                    const std::vector<v1::JobSpec>& jobs,
                                                    const std::string& submitter);

// The batches that this one supersedes. Each is given once.
absl::StatusOr<std::vector<std::string>> TakeSuperseded(Database& database,
                                                        const std::string& batch_id);

absl::StatusOr<int64_t> FindBatch(Database& database, const std::string& batch_id);

absl::StatusOr<std::vector<JobKey>> JobsOfBatch(Database& database, const std::string& batch_id);
absl::StatusOr<JobKey> FindJob(Database& database, const JobId& id);
// The user's files of its batch.
absl::StatusOr<google::protobuf::RepeatedPtrField<v1::File>> FilesOfJob(Database& database,
                                                                        JobKey job);

absl::Status ForEachQueuedJob(Database& database, absl::FunctionRef<void(PendingJob)> on_job);
absl::StatusOr<PendingJob> GetPendingJob(Database& database, JobKey job);

absl::Status SetJobStatus(Database& database, JobKey job, v1::JobStatus status);

// Cancels the batch's unfinished jobs and their attempts, and returns those jobs.
absl::StatusOr<std::vector<JobKey>> CancelJobs(Database& database, const std::string& batch_id,
                                               const std::string& reason);

}  // namespace store
}  // namespace tandem
