// What gates have been told, and the runs that they have asked for.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/gate/evidence.h"
#include "server/store/scheduling/batches.h"

namespace tandem {

struct GatedBatch {
  std::string id;
  std::vector<std::string> advisory_devices;
  // Of the files that it brought.
  std::vector<std::string> file_paths;
  // Of the files that its overrides came from.
  std::vector<std::string> override_paths;
};

struct GatedBatches {
  std::string project;
  // With the branch that its batches named.
  v1::Commit commit;
  // Oldest first. A commit's leave out calibrations, diagnoses, those with uncommitted edits and
  // the coordinator's own.
  std::vector<GatedBatch> batches;
  // The one batch has uncommitted edits on top of the commit.
  bool uncommitted = false;
  // The scope named the commit, so its imported results belong to it too.
  bool whole_commit = false;
};

struct IgnoreRecord {
  std::string reason;
  std::string actor;
};

namespace store {

absl::StatusOr<GatedBatches> FindGatedBatches(Database& database, const v1::GateScope& scope);

absl::Status SetGateTerms(Database& database, const std::string& batch_id,
                          const v1::GateTerms& terms);
absl::StatusOr<std::optional<v1::GateTerms>> FindGateTerms(Database& database,
                                                           const std::string& batch_id);

// Returns whether that is news.
absl::StatusOr<bool> IgnoreJob(Database& database, JobKey job, const IgnoreRecord& ignored);
absl::StatusOr<std::optional<IgnoreRecord>> FindIgnoreRecord(Database& database, JobKey job);

// `run_job` is what was queued for `probe`.
absl::Status LinkEvidenceRun(Database& database, JobKey job, JobKey run_job, const EvidenceRun& run,
                             const std::string& merge_base);
// Oldest first.
absl::StatusOr<std::vector<EvidenceRun>> EvidenceRunsOfJob(Database& database, JobKey job,
                                                           const std::string& merge_base);

absl::Status WithdrawEvidenceRun(Database& database, JobKey job, const std::string& run_job_id);
// All that it has ever had.
absl::StatusOr<int64_t> CountEvidenceRuns(Database& database, JobKey job);

// Whether the batches brought a file of one name with two contents.
absl::StatusOr<bool> FilesDiffer(Database& database, const std::string& batch_id,
                                 const std::string& other_id);

}  // namespace store
}  // namespace tandem
