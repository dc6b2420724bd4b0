#include "server/on_call/rerun.h"

#include <string>

#include "absl/status/status_macros.h"
#include "server/rpc/request_checks.h"
#include "server/scheduling/coordinator.h"
#include "server/store/on_call/reruns.h"

namespace tandem {

absl::StatusOr<v1::RerunJobsResponse> FindAndRerun(Coordinator& coordinator,
                                                   v1::RerunJobsRequest request,
                                                   const Caller& caller) {
  ABSL_RETURN_IF_ERROR(Check(request));
  ABSL_ASSIGN_OR_RETURN(const RerunChoice choice,
                        ReadFrom(coordinator, store::ChooseForRerun, request));
  v1::RerunJobsResponse response;
  if (!choice.jobs.empty()) {
    request.clear_failed();
    request.clear_flaky();
    request.clear_job_ids();
    for (const auto& [key, id] : choice.jobs) request.add_job_ids(id);
    ABSL_ASSIGN_OR_RETURN(response, coordinator.Mutate([&](Scheduler& scheduler) {
      return scheduler.RerunJobs(request, caller);
    }));
  }
  for (const std::string& note : choice.notes) response.add_notes(note);
  return response;
}

}  // namespace tandem
