#include "server/bisection/bisector.h"

#include <utility>
#include <vector>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/ids.h"
#include "base/log_field.h"
#include "base/stop_signal.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/progress.h"
#include "core/bisection/steps.h"
#include "core/bisection/summary.h"
#include "core/text/text.h"
#include "server/bisection/announcements.h"
#include "server/bisection/planning.h"
#include "server/history/history.h"
#include "server/scheduling/coordinator.h"
#include "server/scheduling/follow_up.h"
#include "server/store/admin/audit.h"
#include "server/store/automation/outbox.h"
#include "server/store/scheduling/job_views.h"

namespace tandem {
namespace {

using Files = google::protobuf::RepeatedPtrField<v1::File>;
using store::Search;

constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
constexpr absl::Duration kPauseAfterFailure = absl::Seconds(2);
// A restored database may bring searches of which nobody says a word.
constexpr absl::Duration kIdleInterval = absl::Minutes(1);

bool IsRunning(const v1::Bisection& search) {
  return search.state() == v1::BISECTION_STATE_RUNNING;
}

absl::StatusOr<JobKey> KeyOfJob(Database& database, const v1::BisectionStep& step) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(step.job_id()));
  return store::FindJob(database, id);
}

// Takes in the jobs that have ended, and returns whether all have.
absl::StatusOr<bool> CollectOutcomes(Database& database, v1::Bisection& bisection) {
  bool complete = true;
  for (v1::BisectionStep& step : *bisection.mutable_steps()) {
    if (step.outcome() != v1::STEP_OUTCOME_PENDING) continue;
    ABSL_ASSIGN_OR_RETURN(const JobKey key, KeyOfJob(database, step));
    ABSL_ASSIGN_OR_RETURN(const v1::Job job, store::GetJob(database, key));
    if (HasEnded(job.status())) bisection::RecordOutcome(job, step);
    complete &= HasEnded(job.status());
  }
  return complete;
}

void Adopt(const bisection::Progress& progress, Search& search) {
  v1::Bisection old =
      std::exchange(search.bisection, bisection::ToBisection(search.plan, progress));
  v1::Bisection& now = search.bisection;
  now.set_id(old.id());
  now.set_project(old.project());
  now.set_started_by(old.started_by());
  now.set_start_time(old.start_time());
  now.set_series_id(old.series_id());
  now.set_alert_commit(old.alert_commit());
  now.mutable_steps()->Swap(old.mutable_steps());
  if (progress.running()) return;
  now.set_end_time(absl::ToUnixMicros(absl::Now()));
  search.batch_id.clear();
}

// Decides, and queues what that asks for. If the search is then not stored, the next try decides
// the same, and finds the batch by its key.
absl::Status TakeNextStep(Coordinator& coordinator, Files files, Search& search) {
  const bisection::Progress progress =
      bisection::ComputeProgress(search.plan, search.bisection.steps());
  Adopt(progress, search);
  if (!progress.running()) return absl::OkStatus();
  v1::Bisection& now = search.bisection;
  const uint32_t head = progress.probes.front().head;
  FollowUp follow_up{
      .project = now.project(),
      .key = absl::StrCat("bisection/", now.id(), "/", now.steps_size(), "/", head),
      .name = absl::StrCat(search.plan.only_ends() ? "confirmation " : "bisection ", now.id()),
      .priority = search.plan.priority(),
      .commit = search.plan.commits(head),
      .files = std::move(files)};
  follow_up.commit.clear_branch();
  for (const bisection::Probe& probe : progress.probes) {
    follow_up.jobs.push_back(bisection::JobFor(search.plan, probe, now.id()));
  }
  ABSL_ASSIGN_OR_RETURN(search.batch_id, Submit(coordinator, follow_up, {now.started_by()}));
  JobId job{search.batch_id};
  for (const bisection::Probe& probe : progress.probes) {
    v1::BisectionStep& step = *now.add_steps() = bisection::PendingStep(search.plan, probe);
    ++job.position;
    step.set_job_id(job.ToString());
  }
  return absl::OkStatus();
}

absl::Status Save(Database& database, const Search& search, std::string_view actor) {
  ABSL_RETURN_IF_ERROR(store::UpdateSearch(database, search));
  const v1::Bisection& ended = search.bisection;
  if (IsRunning(ended)) return absl::OkStatus();
  const bool cancelled = ended.state() == v1::BISECTION_STATE_CANCELLED;
  ABSL_RETURN_IF_ERROR(store::Audit(database, actor,
                                    cancelled ? "cancel-bisection" : "end-bisection", ended.id(),
                                    ended.summary()));
  if (cancelled || search.plan.only_ends()) return absl::OkStatus();
  return store::Announce(database, AnnouncementOf(ended));
}

}  // namespace

Bisector::Bisector(Coordinator& coordinator, History& history, WakeEvent& ended)
    : coordinator_(coordinator),
      history_(history),
      ended_(ended),
      thread_([this](const std::stop_token& stop) { KeepAdvancing(stop); }) {
  // An embedded coordinator has workers only for a search that its command asks about.
  if (!coordinator.embedded()) work_.Notify();
}

absl::StatusOr<v1::StartBisectionResponse> Bisector::StartBisection(
    const v1::StartBisectionRequest& request, const Caller& caller) {
  ABSL_RETURN_IF_ERROR(CheckText("request_id", request.request_id()));
  if (request.has_alert_commit()) {
    v1::SeriesFilter filter;
    filter.set_project(request.project());
    filter.set_model(request.model());
    ABSL_RETURN_IF_ERROR(history_.CatchUp(filter).status());
  }
  ABSL_ASSIGN_OR_RETURN(
      PlannedSearch planned,
      ReadFrom(coordinator_, [&](Database& database) { return PlanSearch(database, request); }));
  v1::StartBisectionResponse response;
  ABSL_ASSIGN_OR_RETURN(*response.mutable_bisection(),
                        Begin(std::move(planned), request.request_id(), caller.name));
  AddActivity(*response.mutable_bisection());
  return response;
}

absl::StatusOr<v1::Bisection> Bisector::Begin(PlannedSearch planned, const std::string& request_id,
                                              const std::string& actor) {
  Search& search = planned.search;
  // From the request's id, so that a repeat finds the batch of a try that was cut short.
  const std::string id =
      "s" + Digest({search.bisection.project(), request_id.empty() ? RandomId(26) : request_id})
                .substr(0, 11);
  const absl::MutexLock lock(changing_);
  absl::StatusOr<v1::Bisection> earlier =
      ReadFrom(coordinator_, [&](Database& database) { return store::GetBisection(database, id); });
  if (!absl::IsNotFound(earlier.status())) return earlier;
  search.bisection.set_id(id);
  search.bisection.set_started_by(actor);
  search.bisection.set_start_time(absl::ToUnixMicros(absl::Now()));
  ABSL_RETURN_IF_ERROR(TakeNextStep(coordinator_, std::move(planned.files), search));
  ABSL_RETURN_IF_ERROR(coordinator_.Write([&](Database& database) -> absl::Status {
    ABSL_RETURN_IF_ERROR(store::InsertSearch(database, search));
    return store::Audit(
        database, actor, search.plan.only_ends() ? "confirm-alert" : "bisect", id,
        absl::StrCat(search.bisection.good().id(), "..", search.bisection.bad().id(),
                     " in project ", search.bisection.project()));
  }));
  LOG(INFO) << "bisection started" << Field("bisection", id) << Field("origin", search.origin);
  work_.Notify();
  return search.bisection;
}

absl::StatusOr<v1::GetBisectionResponse> Bisector::GetBisection(
    const v1::GetBisectionRequest& request) {
  v1::GetBisectionResponse response;
  ABSL_ASSIGN_OR_RETURN(
      *response.mutable_bisection(),
      ReadFrom(
          coordinator_,
          [&](Database& database) { return store::GetBisection(database, request.id()); }));
  if (IsRunning(response.bisection())) work_.Notify();
  AddActivity(*response.mutable_bisection());
  return response;
}

absl::StatusOr<v1::ListBisectionsResponse> Bisector::ListBisections(
    const v1::ListBisectionsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(
      v1::ListBisectionsResponse page,
      ReadFrom(
          coordinator_,
          [&](Database& database) { return store::ListBisections(database, request); }));
  for (v1::Bisection& one : *page.mutable_bisections()) {
    if (IsRunning(one)) work_.Notify();
    AddActivity(one);
  }
  return page;
}

absl::StatusOr<v1::CancelBisectionResponse> Bisector::CancelBisection(
    const v1::CancelBisectionRequest& request, const Caller& caller) {
  const absl::MutexLock lock(changing_);
  ABSL_ASSIGN_OR_RETURN(Search search, ReadFrom(
                                           coordinator_,
                                           [&](Database& database) {
                                             return store::GetSearch(database, request.id());
                                           }));
  if (IsRunning(search.bisection)) {
    // The jobs first: their cancellation alone would end the search.
    ABSL_RETURN_IF_ERROR(coordinator_
                             .Mutate([&](Scheduler& scheduler) {
                               return scheduler.CancelBatch(search.batch_id, caller);
                             })
                             .status());
    ABSL_RETURN_IF_ERROR(coordinator_.Read(
        [&](Database& database) { return CollectOutcomes(database, search.bisection).status(); }));
    bisection::Progress progress =
        bisection::ComputeProgress(search.plan, search.bisection.steps());
    progress.state = v1::BISECTION_STATE_CANCELLED;
    progress.reason = absl::StrCat(caller.name, " called it off");
    Adopt(progress, search);
    ABSL_RETURN_IF_ERROR(coordinator_.Write(
        [&](Database& database) { return Save(database, search, caller.name); }));
    ended_.Notify();
  }
  v1::CancelBisectionResponse response;
  *response.mutable_bisection() = std::move(search.bisection);
  return response;
}

void Bisector::KeepAdvancing(const std::stop_token& stop) {
  while (work_.Wait(stop, coordinator_.embedded() ? absl::InfiniteDuration() : kIdleInterval)) {
    absl::StatusOr<bool> running;
    do {
      running = AdvanceThoseDue();
      LOG_IF_EVERY_N_SEC(ERROR, !running.ok(), 60)
          << "cannot advance a bisection: " << running.status().message();
    } while (running.value_or(true) &&
             SleepUnlessStopped(stop, running.ok() ? kPollInterval : kPauseAfterFailure));
  }
}

absl::StatusOr<bool> Bisector::AdvanceThoseDue() {
  ABSL_ASSIGN_OR_RETURN(const std::vector<store::RunningSearch> running,
                        ReadFrom(coordinator_, store::RunningSearches));
  absl::Status status;
  for (const store::RunningSearch& search : running) {
    if (search.due) status.Update(Advance(search.id));
  }
  if (!status.ok()) return status;
  return !running.empty();
}

absl::Status Bisector::Advance(const std::string& id) {
  const absl::MutexLock lock(changing_);
  Search search;
  Files files;
  bool complete = false;
  ABSL_RETURN_IF_ERROR(coordinator_.Read([&](Database& database) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(search, store::GetSearch(database, id));
    ABSL_ASSIGN_OR_RETURN(complete, CollectOutcomes(database, search.bisection));
    ABSL_ASSIGN_OR_RETURN(const JobKey first, KeyOfJob(database, search.bisection.steps(0)));
    ABSL_ASSIGN_OR_RETURN(files, store::FilesOfJob(database, first));
    return absl::OkStatus();
  }));
  if (!complete || !IsRunning(search.bisection)) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(TakeNextStep(coordinator_, std::move(files), search));
  ABSL_RETURN_IF_ERROR(coordinator_.Write(
      [&](Database& database) { return Save(database, search, kCoordinatorActor); }));
  if (IsRunning(search.bisection)) return absl::OkStatus();
  LOG(INFO) << "bisection ended" << Field("bisection", id)
            << Field("summary", search.bisection.summary());
  ended_.Notify();
  return absl::OkStatus();
}

// It is only a courtesy, so a failure leaves it out.
void Bisector::AddActivity(v1::Bisection& bisection) {
  for (v1::BisectionStep& step : *bisection.mutable_steps()) {
    if (step.outcome() != v1::STEP_OUTCOME_PENDING) continue;
    const absl::StatusOr<JobKey> key =
        ReadFrom(coordinator_, [&](Database& database) { return KeyOfJob(database, step); });
    if (!key.ok()) continue;
    const v1::Job job = coordinator_.ViewJob(*key).value_or(v1::Job());
    step.set_activity(job.waiting_reason().empty()
                          ? job.activity()
                          : absl::StrCat(bisection::kWaitingPrefix, job.waiting_reason()));
  }
}

}  // namespace tandem
