#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/scheduling/builds.h"
#include "core/worker_health/worker_key.h"
#include "server/scheduling/scheduler.h"
#include "server/store/admin/audit.h"
#include "server/store/on_call/reruns.h"
#include "server/store/on_call/verdicts.h"
#include "server/store/scheduling/job_views.h"

namespace tandem {
namespace {

// Maps each note to the ids of the jobs that it applies to.
using Notes = std::map<std::string, std::vector<std::string>>;

std::vector<std::string> FormatNotes(const Notes& notes) {
  std::vector<std::string> sentences;
  sentences.reserve(notes.size());
  for (const auto& [note, ids] : notes) {
    sentences.push_back(absl::StrCat(
        ids[0], ids.size() > 1 ? absl::StrCat(" and ", ids.size() - 1, " more") : "", ": ", note));
  }
  return sentences;
}

absl::StatusOr<bool> HasAllowedWorker(Database& database, JobKey key, const v1::JobSpec& settled,
                                      const Rerun& rerun, const JobQueue::Workers& workers) {
  if (rerun.barred_machines.empty()) return true;
  ABSL_ASSIGN_OR_RETURN(const PendingJob job, store::GetPendingJob(database, key));
  return std::ranges::any_of(workers, [&](const v1::Worker* worker) {
    return !rerun.barred_machines.contains(WorkerKey(*worker)) && CanRun(*worker, job.needs) &&
           BuildNote(settled, {worker}).empty();
  });
}

absl::Status AuditReruns(Database& database, const std::vector<PendingJob>& jobs,
                         const v1::RerunJobsRequest& request, const Caller& caller) {
  std::string terms = request.elsewhere() ? "elsewhere: " : "";
  if (request.times() > 1) {
    terms = absl::StrCat(request.times(), " times", request.elsewhere() ? " " : ": ", terms);
  }
  std::map<std::string, std::vector<std::string>> by_batch;
  for (const PendingJob& job : jobs) by_batch[job.needs.batch_id].push_back(job.id());
  for (const auto& [batch_id, ids] : by_batch) {
    ABSL_RETURN_IF_ERROR(store::Audit(database, caller.name, "rerun", batch_id,
                                      absl::StrCat(terms, absl::StrJoin(ids, " "))));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::RerunJobsResponse> Scheduler::RerunJobs(const v1::RerunJobsRequest& request,
                                                           const Caller& caller) {
  ABSL_ASSIGN_OR_RETURN(const Priority priority,
                        ParsePriority(request.priority(), Priority::kUrgent));
  ABSL_ASSIGN_OR_RETURN(const RerunChoice choice, store::ChooseForRerun(database_, request));
  v1::RerunJobsResponse response;
  if (choice.repeated || choice.jobs.empty()) {
    for (const auto& [key, id] : choice.jobs) response.add_job_ids(id);
    return response;
  }
  const JobQueue::Workers workers = workers_.Active();
  Rerun rerun{priority, caller.name, request.request_id(), std::max(request.times(), 1U) - 1};
  std::vector<PendingJob> pending;
  Notes notes;
  const auto queue = [&](JobKey key, const std::string& id) -> absl::Status {
    if (request.elsewhere()) {
      ABSL_ASSIGN_OR_RETURN(rerun.barred_machines, store::WorkersThatFailed(database_, key));
    }
    // An embedded coordinator's workers have yet to start.
    if (!options_.embedded) {
      ABSL_ASSIGN_OR_RETURN(const v1::Job before, store::GetJob(database_, key));
      ABSL_ASSIGN_OR_RETURN(const bool placed,
                            HasAllowedWorker(database_, key, before.spec(), rerun, workers));
      if (!placed) {
        notes[absl::StrCat("not rerun, as ", kNowhereElse)].push_back(id);
        return absl::OkStatus();
      }
      const std::string note = BuildNote(before.spec(), workers);
      if (!note.empty()) notes[note].push_back(id);
    }
    ABSL_ASSIGN_OR_RETURN(pending.emplace_back(), store::QueueAgain(database_, key, rerun));
    response.add_job_ids(id);
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(database_.Transaction([&]() -> absl::Status {
    for (const auto& [key, id] : choice.jobs) ABSL_RETURN_IF_ERROR(queue(key, id));
    return AuditReruns(database_, pending, request, caller);
  }));
  if (pending.empty()) return absl::FailedPreconditionError(FormatNotes(notes).front());
  for (std::string& sentence : FormatNotes(notes)) response.add_notes(std::move(sentence));
  for (const PendingJob& job : pending) Enqueue(job);
  ReviewQueue();
  return response;
}

}  // namespace tandem
