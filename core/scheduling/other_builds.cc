#include "core/scheduling/other_builds.h"

#include <utility>

#include "core/scheduling/builds.h"

namespace tandem {

namespace {

void MoveTo(const v1::Commit& commit, v1::JobSpec& job, v1::SideSpec& side) {
  side.set_commit(commit.id());
  if (commit.tree().empty()) {
    job.clear_build_rule();
  } else if (!side.tree().empty()) {
    side.set_tree(commit.tree());
  }
}

}  // namespace

v1::JobSpec InBuildOf(v1::JobSpec job, const v1::Commit& commit, std::string_view purpose) {
  const bool follows = BaselineFollowsCandidate(job);
  MoveTo(commit, job, *job.mutable_candidate());
  if (follows) job.mutable_baseline()->set_commit(commit.id());
  if (follows || job.baseline().commit().empty()) {
    job.mutable_baseline()->set_tree(job.candidate().tree());
  }
  job.mutable_candidate()->clear_own_server();
  if (!job.verified_commit().empty()) job.set_verified_commit(commit.id());
  job.clear_preferred_build();
  // A failure is an answer here, so it must not cancel the batch's other jobs.
  job.clear_exit_on_accuracy_failure();
  job.clear_profile();
  job.set_purpose(purpose);
  return job;
}

v1::JobSpec HeadToHead(v1::JobSpec job, const v1::Commit& base, const v1::Commit& head,
                       std::string_view purpose) {
  job = InBuildOf(std::move(job), head, purpose);
  *job.mutable_baseline() = job.candidate();
  MoveTo(base, job, *job.mutable_baseline());
  return job;
}

}  // namespace tandem
