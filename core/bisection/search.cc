#include "core/bisection/search.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/bisection/failure_search.h"
#include "core/bisection/runs.h"
#include "core/bisection/slowdown_search.h"
#include "core/bisection/steps.h"
#include "core/bisection/wording.h"
#include "core/job/job_title.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

// Enough to see, 19 times in 20, a failure that comes in a quarter of the runs.
constexpr uint32_t kTriesForNamedFailure = 11;
constexpr int kMaxFaultsInRow = 6;
constexpr size_t kMaxNotes = 10;

// `first`: the job is run in this way before any other.
Decision SearchFor(const Subject& subject, bool first) {
  const v1::Symptom named = subject.plan->symptom();
  if (named == v1::SYMPTOM_SLOWDOWN) return SearchForSlowdown(subject);
  if (!first) return SearchForFailure(subject, 1);
  if (named != v1::SYMPTOM_UNSPECIFIED) return SearchForFailure(subject, kTriesForNamedFailure);
  Decision failure = SearchForFailure(subject, 0);
  if (failure.state != v1::BISECTION_STATE_NOT_REPRODUCED) return failure;
  Decision slowdown = SearchForSlowdown(subject);
  if (failure.error) {
    slowdown.notes.push_back(absl::StrCat("A failure did not hold up, as ", failure.reason, ": ",
                                          FormatError(*failure.error)));
  }
  return slowdown;
}

// What one subject's steps come to.
struct Lead {
  Decision decision;
  bool alone = false;
  bool first = false;
  // It has got beyond the two ends.
  bool followed = false;

  bool IsPromising() const {
    return decision.reproduced || (decision.running() && decision.failures > 0);
  }
  auto Rank() const {
    return std::tuple(IsPromising(), followed, decision.failures > 0, decision.total.value);
  }
};

Lead Follow(const v1::BisectionPlan& plan, const Steps& steps, uint32_t job, bool alone,
            bool first) {
  Subject subject{&plan, job, alone};
  Lead lead{.alone = alone, .first = first};
  for (const v1::BisectionStep& step : steps) {
    if (step.job_index() != job || step.base().empty() != alone) continue;
    subject.steps.push_back(&step);
    lead.followed |= step.role() != v1::STEP_ROLE_REPRODUCE;
  }
  Decision& decision = lead.decision = SearchFor(subject, first);
  decision.job = job;
  if (!subject.steps.empty() && subject.steps.back()->outcome() == v1::STEP_OUTCOME_NO_WORKER) {
    decision.state = v1::BISECTION_STATE_FAILED;
    decision.reason = subject.steps.back()->error().message();
  } else if (decision.running() && subject.OutOfRuns()) {
    decision.state =
        decision.reproduced ? v1::BISECTION_STATE_RANGE : v1::BISECTION_STATE_INCONCLUSIVE;
    decision.reason =
        absl::StrCat("the limit of ", Counted(plan.max_runs(), "run"), " was reached");
  }
  if (!decision.running()) decision.probes.clear();
  return lead;
}

// Where a job fails against its own baseline, that is the failure to follow: against the good
// commit it would also fail for an answer that was changed on purpose, and pass if only its
// baseline broke.
std::vector<Lead> LeadsOf(const v1::BisectionPlan& plan, const Steps& steps, uint32_t job) {
  const v1::JobSpec& spec = plan.jobs(job);
  const bool has_baseline =
      spec.baseline().backend().backend() != spec.candidate().backend().backend();
  const bool may_fail = plan.symptom() != v1::SYMPTOM_SLOWDOWN;
  const bool alone_first = has_baseline && may_fail && plan.symptom() != v1::SYMPTOM_UNSPECIFIED;
  Lead paired = Follow(plan, steps, job, /*alone=*/false, !alone_first);
  const Decision& so_far = paired.decision;
  const bool unexplained = so_far.state == v1::BISECTION_STATE_NOT_REPRODUCED ||
                           (so_far.reproduced && so_far.symptom != v1::SYMPTOM_SLOWDOWN);
  if (!alone_first && !(may_fail && has_baseline && unexplained)) return {paired};
  Lead alone = Follow(plan, steps, job, /*alone=*/true, alone_first);
  if (alone.decision.running() || alone.decision.reproduced) return {alone};
  if (alone.decision.state == v1::BISECTION_STATE_NOT_REPRODUCED) {
    if (so_far.reproduced) {
      paired.decision.notes.emplace_back(
          "The job passes against its own baseline, and fails only against the good commit");
    }
  } else if (alone_first) {
    return {alone};
  }
  return {std::move(paired), std::move(alone)};
}

std::string NameOf(const v1::BisectionPlan& plan, const Lead& lead) {
  return absl::StrCat(TitleOf(plan.jobs(*lead.decision.job)),
                      lead.alone ? ", against its own baseline" : "");
}

Decision WithNotesOnOthers(const v1::BisectionPlan& plan, const std::vector<Lead>& leads,
                           const Lead& chosen) {
  Decision decision = chosen.decision;
  for (const Lead& other : leads) {
    if (&other == &chosen || decision.notes.size() >= kMaxNotes) continue;
    if (other.IsPromising()) {
      decision.notes.push_back(
          absl::StrCat("Changed too, but not followed: ", NameOf(plan, other)));
    } else if (!other.decision.running() && other.decision.state != decision.state &&
               other.decision.state != v1::BISECTION_STATE_NOT_REPRODUCED) {
      decision.notes.push_back(absl::StrCat(NameOf(plan, other), ": ", other.decision.reason));
    }
  }
  return decision;
}

Decision Choose(const v1::BisectionPlan& plan, const std::vector<Lead>& leads) {
  const Lead& best = *std::ranges::max_element(leads, {}, &Lead::Rank);
  if (best.IsPromising()) return WithNotesOnOthers(plan, leads, best);
  Decision survey{.symptom = plan.symptom(), .first_bad = plan.commits_size() - 1U};
  if (plan.jobs_size() == 1) survey.job = 0;
  for (const Lead& lead : leads) {
    const std::vector<Probe>& probes = lead.decision.probes;
    survey.probes.insert(survey.probes.end(), probes.begin(), probes.end());
  }
  if (!survey.probes.empty()) return survey;
  const Lead& nearest = *std::ranges::max_element(leads, {}, [](const Lead& lead) {
    return std::tuple(lead.decision.state == v1::BISECTION_STATE_FAILED, lead.first,
                      lead.decision.state == v1::BISECTION_STATE_NOT_REPRODUCED,
                      lead.decision.total.value);
  });
  Decision decision = WithNotesOnOthers(plan, leads, nearest);
  if (plan.jobs_size() > 1) {
    decision.notes.push_back(
        absl::StrCat("None of the batch's ", plan.jobs_size(), " jobs showed a change"));
  }
  return decision;
}

// Ends a search that the service does not run.
void HeedService(const Steps& steps, Decision& decision) {
  const auto has = [](v1::StepOutcome outcome) {
    return [=](const v1::BisectionStep& step) { return step.outcome() == outcome; };
  };
  const auto faults_in_row =
      std::find_if_not(steps.rbegin(), steps.rend(), has(v1::STEP_OUTCOME_INFRA)) - steps.rbegin();
  if (std::ranges::any_of(steps, has(v1::STEP_OUTCOME_CANCELLED))) {
    decision.state = v1::BISECTION_STATE_CANCELLED;
    decision.reason = "one of its jobs was cancelled";
  } else if (decision.reproduced && faults_in_row >= kMaxFaultsInRow) {
    decision.state = v1::BISECTION_STATE_FAILED;
    decision.reason =
        absl::StrCat("its jobs keep failing with ", FormatError(steps.rbegin()->error()));
  }
  if (!decision.running()) decision.probes.clear();
}

}  // namespace

Decision Decide(const v1::BisectionPlan& plan, const Steps& steps) {
  std::vector<Lead> leads;
  for (int job = 0; job < plan.jobs_size(); ++job) {
    for (Lead& lead : LeadsOf(plan, steps, job)) leads.push_back(std::move(lead));
  }
  Decision decision = Choose(plan, leads);
  HeedService(steps, decision);
  return decision;
}

}  // namespace tandem::bisection
