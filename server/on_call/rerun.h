#pragma once

#include "absl/status/statusor.h"
#include "server/auth/roles.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

class Coordinator;

// The RPC. The search for the jobs runs on a snapshot, so that no lease waits for it.
absl::StatusOr<v1::RerunJobsResponse> FindAndRerun(Coordinator& coordinator,
                                                   v1::RerunJobsRequest request,
                                                   const Caller& caller);

}  // namespace tandem
