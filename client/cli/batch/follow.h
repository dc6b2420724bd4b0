// Waiting for a batch, and answering with it.

#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/json.h"
#include "client/cli/worker/host_flags.h"

namespace tandem {

// Shows progress until every job has ended, with workers of our own if the connection is embedded.
// Returns the jobs, which after the timeout may be unfinished. No worker of ours is left.
absl::StatusOr<std::vector<v1::Job>> FollowBatch(Connection& connection,
                                                 const std::string& batch_id, const HostFlags& host,
                                                 absl::Duration timeout = absl::InfiniteDuration());

// Submits, and says so. `advice` ends that line.
absl::StatusOr<v1::SubmitBatchResponse> Submit(Connection& connection,
                                               const v1::SubmitBatchRequest& request,
                                               std::string_view advice = "");

absl::StatusOr<std::vector<v1::Job>> SubmitAndFollow(Connection& connection,
                                                     const v1::SubmitBatchRequest& request,
                                                     const HostFlags& host);

// Of one batch's jobs. `warnings` are about the batch as a whole, and have been said already.
Json BatchJson(const std::vector<v1::Job>& jobs, const std::vector<v1::Warning>& warnings,
               const std::optional<google::protobuf::Timestamp>& expected_finish);

// The jobs alone. ReportBatch adds what the coordinator knows around them.
void PrintBatch(const std::vector<v1::Job>& jobs, bool json);

// A cancelled job counts as failed: CI must not pass on what never ran.
Exit ExitAfter(const std::vector<v1::Job>& jobs);

// As ExitAfter, but a batch in which no job ran is no success, unless overrides skip every job.
// Says why on standard error.
Exit ExitAfterBatch(const std::vector<v1::Job>& jobs);

}  // namespace tandem
