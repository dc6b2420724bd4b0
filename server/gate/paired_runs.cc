#include "server/gate/paired_runs.h"

#include <functional>
#include <map>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/ids.h"
#include "core/gate/findings.h"
#include "core/text/text.h"
#include "server/scheduling/coordinator.h"
#include "server/scheduling/follow_up.h"
#include "server/store/gate/runs.h"
#include "server/store/history/commits.h"
#include "server/store/history/selection.h"
#include "server/store/history/snapshots.h"
#include "server/store/scheduling/job_views.h"
#include "server/store/scheduling/sources.h"

namespace tandem {
namespace {

// With fewer runs, the scatter between them would give a uselessly wide interval.
constexpr size_t kRunsOfEachJob = 3;

struct Plan {
  // The new batches, by the id of the batch whose jobs they repeat.
  std::map<std::string, FollowUp> batches;
  std::vector<std::string> unpaired_job_ids;
};

absl::StatusOr<Plan> MakePlan(Database& database, const v1::QueuePairedRunsRequest& request,
                              const std::vector<v1::WorkerStatus>& workers) {
  const std::string project = store::ProjectOrDefault(request.series().project());
  ABSL_ASSIGN_OR_RETURN(const auto head_key,
                        store::ResolveCommit(database, project, request.head()));
  ABSL_ASSIGN_OR_RETURN(const v1::Commit head, store::GetCommit(database, head_key));
  ABSL_ASSIGN_OR_RETURN(const std::string base, store::FullId(database, project, request.base()));
  GateContext context{.commit = head.id()};
  context.terms.set_merge_base(base);
  context.terms.set_merge_base_tree(request.base_tree());
  if (request.base_tree().empty()) {
    ABSL_ASSIGN_OR_RETURN(*context.terms.mutable_merge_base_tree(),
                          store::FindTree(database, project, base));
  }
  ABSL_ASSIGN_OR_RETURN(const CommitRuns runs, CommitRuns::Find(database, project, head.id()));
  ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> keys,
                        store::LatestTimedJobs(database, head_key, request.series()));
  Plan plan;
  for (const JobKey key : keys) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<StoredRun> attempts, runs.OfJob(database, key));
    if (attempts.empty()) continue;
    const v1::Job& run = attempts.back().job;
    Classification classification;
    gate::RequestRuns({.job = run}, context, run, RunKind::kPaired, kRunsOfEachJob, classification);
    if (classification.wanted.empty() ||
        !CanAnyoneRun(workers, request, classification.wanted.front().job.spec())) {
      plan.unpaired_job_ids.push_back(run.id());
      continue;
    }
    const auto [place, is_new] = plan.batches.try_emplace(run.batch_id());
    FollowUp& batch = place->second;
    if (is_new) {
      ABSL_ASSIGN_OR_RETURN(const v1::Job job, store::GetJob(database, key));
      batch = {.project = project,
               .key = "pairs/" + Digest({request.idempotency_key(), run.batch_id(), base}),
               .name = "paired runs of " + run.batch_id(),
               .priority = job.priority(),
               .commit = job.commit()};
      ABSL_ASSIGN_OR_RETURN(batch.files, store::FilesOfJob(database, key));
    }
    for (const EvidenceRun& evidence_run : classification.wanted)
      batch.jobs.push_back(evidence_run.job.spec());
  }
  return plan;
}

}  // namespace

absl::StatusOr<v1::QueuePairedRunsResponse> QueuePairedRuns(
    Coordinator& coordinator, const v1::QueuePairedRunsRequest& request, const Caller& caller) {
  ABSL_RETURN_IF_ERROR(CheckText("base", request.base()));
  ABSL_RETURN_IF_ERROR(CheckText("base_tree", request.base_tree()));
  const std::vector<v1::WorkerStatus> workers =
      coordinator.WithLock(std::mem_fn(&Scheduler::ViewWorkers));
  ABSL_ASSIGN_OR_RETURN(const Plan plan, ReadFrom(coordinator, MakePlan, request, workers));
  v1::QueuePairedRunsResponse response;
  response.mutable_unpaired_job_ids()->Assign(plan.unpaired_job_ids.begin(),
                                              plan.unpaired_job_ids.end());
  for (const auto& [source, batch] : plan.batches) {
    ABSL_ASSIGN_OR_RETURN(*response.add_batch_ids(), Submit(coordinator, batch, caller));
  }
  return response;
}

}  // namespace tandem
