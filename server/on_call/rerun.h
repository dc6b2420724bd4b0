// Implements the RerunJobs call.

#pragma once

#include "absl/status/statusor.h"
#include "server/auth/roles.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class Coordinator;

// Finds the jobs on a snapshot, so that the search delays no lease, and then queues them again.
absl::StatusOr<v1::RerunJobsResponse> FindAndRerun(Coordinator& coordinator,
                                                   v1::RerunJobsRequest request,
                                                   const Caller& caller);

}  // namespace tandem
