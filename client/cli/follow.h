// Waiting for a batch, and answering with it.

#pragma once

#include <string>
#include <vector>

#include "client/cli/command.h"
#include "client/cli/connection.h"
#include "client/cli/host_flags.h"

namespace tandem {

// Shows progress until every job has ended, with workers of our own if the connection is embedded.
// Returns the jobs, which after the timeout may be unfinished. No worker of ours is left.
absl::StatusOr<std::vector<v1::Job>> FollowBatch(Connection& connection,
                                                 const std::string& batch_id, const HostFlags& host,
                                                 absl::Duration timeout = absl::InfiniteDuration());

void PrintBatch(const std::string& batch_id, const std::vector<v1::Job>& jobs, bool json);

// A cancelled job counts as failed: CI must not pass on what never ran.
Exit ExitAfter(const std::vector<v1::Job>& jobs);

}  // namespace tandem
