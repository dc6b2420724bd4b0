#include "core/other_builds.h"

#include <utility>

#include "core/builds.h"
#include "core/matrix.h"

namespace tandem {

v1::JobSpec InBuildOf(v1::JobSpec job, const std::string& commit, std::string_view purpose) {
  if (BaselineFollowsCandidate(job)) job.mutable_baseline()->set_commit(commit);
  job.mutable_candidate()->set_commit(commit);
  job.mutable_candidate()->clear_own_server();
  if (!job.verified_commit().empty()) job.set_verified_commit(commit);
  job.clear_preferred_build();
  // Its failure is an answer, and the other jobs' answers are wanted too.
  job.clear_exit_on_accuracy_failure();
  job.clear_profile();
  job.set_purpose(purpose);
  return WithFollowUpBudget(std::move(job));
}

v1::JobSpec HeadToHead(v1::JobSpec job, const std::string& base, const std::string& head,
                       std::string_view purpose) {
  job = InBuildOf(std::move(job), head, purpose);
  *job.mutable_baseline() = job.candidate();
  job.mutable_baseline()->set_commit(base);
  return job;
}

}  // namespace tandem
