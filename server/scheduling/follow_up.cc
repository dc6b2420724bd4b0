#include "server/scheduling/follow_up.h"

#include "absl/status/status_macros.h"
#include "server/scheduling/coordinator.h"

namespace tandem {

absl::StatusOr<std::string> Submit(Coordinator& coordinator, const FollowUp& follow_up,
                                   const Caller& caller) {
  v1::SubmitBatchRequest request;
  request.set_project(follow_up.project);
  request.set_idempotency_key(follow_up.key);
  request.mutable_spec()->set_name(follow_up.name);
  request.mutable_spec()->set_priority(follow_up.priority);
  *request.mutable_commit() = follow_up.commit;
  *request.mutable_files() = follow_up.files;
  ABSL_ASSIGN_OR_RETURN(const v1::SubmitBatchResponse submitted,
                        coordinator.Mutate([&](Scheduler& scheduler) {
                          return scheduler.SubmitBatch(request, follow_up.jobs, caller);
                        }));
  return submitted.batch_id();
}

}  // namespace tandem
