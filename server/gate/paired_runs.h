// Queues paired runs of two commits, for `tandem compare`.

#pragma once

#include <algorithm>
#include <vector>

#include "absl/status/statusor.h"
#include "core/scheduling/builds.h"
#include "core/scheduling/placement.h"
#include "server/auth/roles.h"
#include "tandem/v1/gate.pb.h"

namespace tandem {

class Coordinator;

// Returns whether one of these workers, or a worker that the caller will start, can run the job.
template <typename Request>
bool CanAnyoneRun(const std::vector<v1::WorkerStatus>& workers, const Request& request,
                  const v1::JobSpec& spec) {
  const auto caller_has = [&](const v1::SideSpec& side) {
    const auto& names = request.caller_environments();
    return BuiltCommit(spec, side).empty()
               ? std::ranges::find(names, side.environment()) != names.end()
               : request.caller_builds();
  };
  const Needs needs = Needs::Of("", spec);
  return (caller_has(spec.candidate()) && caller_has(spec.baseline())) ||
         std::ranges::any_of(workers, [&](const v1::WorkerStatus& status) {
           return status.state() == v1::WORKER_STATE_ACTIVE && !status.offline() &&
                  CanRun(status.worker(), needs);
         });
}

absl::StatusOr<v1::QueuePairedRunsResponse> QueuePairedRuns(
    Coordinator& coordinator, const v1::QueuePairedRunsRequest& request, const Caller& caller);

}  // namespace tandem
