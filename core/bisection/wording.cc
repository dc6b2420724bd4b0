#include "core/bisection/wording.h"

#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/steps.h"
#include "core/job/job_title.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

std::string Range(const v1::Bisection& bisection) {
  return absl::StrCat(Counted(bisection.commits_left(), "commit"), ", after ",
                      ShortCommit(bisection.last_good().id()), " up to ",
                      ShortCommit(bisection.first_bad().id()));
}

std::string TheChange(const v1::Bisection& bisection) {
  if (bisection.symptom() != v1::SYMPTOM_SLOWDOWN) {
    return bisection.symptom() == v1::SYMPTOM_ACCURACY ? "The wrong answer" : "The failure";
  }
  const v1::Estimate& percent = bisection.has_slowdown_percent()
                                    ? bisection.slowdown_percent()
                                    : bisection.total_slowdown_percent();
  return absl::StrCat("What made it ", FormatSlowdown(percent));
}

std::string Blame(const v1::Bisection& bisection) {
  const std::string subject = absl::StrCat("Commit ", ShortCommit(bisection.culprit().id()),
                                           " made ", TitleOf(bisection.job()));
  if (bisection.symptom() == v1::SYMPTOM_SLOWDOWN) {
    return absl::StrCat(subject, " ", FormatSlowdown(bisection.slowdown_percent()));
  }
  return absl::StrCat(
      subject, bisection.symptom() == v1::SYMPTOM_ACCURACY ? " give a wrong answer" : " fail",
      ", in ", bisection.failures(), " of ", Counted(bisection.runs(), "run"));
}

std::string Summary(const v1::Bisection& bisection, const Decision& decision) {
  switch (decision.state) {
    case v1::BISECTION_STATE_FOUND:
      return Blame(bisection);
    case v1::BISECTION_STATE_RANGE:
      return absl::StrCat(TheChange(bisection), " lies within ", Range(bisection), ": ",
                          decision.reason);
    case v1::BISECTION_STATE_NOT_REPRODUCED:
      return absl::StrCat("The change did not reproduce: ", decision.reason);
    case v1::BISECTION_STATE_INCONCLUSIVE:
      return absl::StrCat("No conclusion: ", decision.reason);
    case v1::BISECTION_STATE_FAILED:
      return absl::StrCat("Its jobs could not be run: ", decision.reason);
    case v1::BISECTION_STATE_CANCELLED:
      return absl::StrCat("Cancelled: ", decision.reason);
    default:
      if (!decision.reproduced) return "Comparing the good commit with the bad";
      return absl::StrCat(bisection.commits_left() > 1 ? "Searching " : "Confirming ",
                          Range(bisection));
  }
}

}  // namespace

v1::Bisection Describe(const v1::BisectionPlan& plan, const Decision& decision) {
  v1::Bisection found;
  *found.mutable_good() = *plan.commits().begin();
  *found.mutable_bad() = *plan.commits().rbegin();
  found.set_commit_count(plan.commits_size() - 1);
  std::set<std::string> devices;
  for (const v1::JobSpec& job : plan.jobs()) devices.insert(job.device());
  found.mutable_devices()->Assign(devices.begin(), devices.end());
  found.set_state(decision.state);
  found.set_symptom(decision.symptom);
  if (decision.job) *found.mutable_job() = plan.jobs(*decision.job);
  if (decision.reproduced || decision.running()) {
    *found.mutable_last_good() = plan.commits(decision.last_good);
    *found.mutable_first_bad() = plan.commits(decision.first_bad);
    found.set_commits_left(decision.first_bad - decision.last_good);
  }
  if (decision.state == v1::BISECTION_STATE_FOUND) *found.mutable_culprit() = found.first_bad();
  if (!decision.running() && decision.effect.runs > 0) {
    *found.mutable_slowdown_percent() = decision.effect.InPercent();
  }
  if (decision.total.runs > 0) *found.mutable_total_slowdown_percent() = decision.total.InPercent();
  if (decision.error) *found.mutable_error() = *decision.error;
  found.set_failures(decision.failures);
  found.set_runs(decision.runs);
  found.mutable_notes()->Assign(decision.notes.begin(), decision.notes.end());
  found.set_summary(Summary(found, decision));
  return found;
}

std::string FormatError(const v1::Error& error) {
  return absl::StrCat(Word(error.kind()), ": ", FirstLine(error.message()));
}

std::string Trouble(const v1::BisectionStep& step) {
  const std::string job = absl::StrCat(" (job ", step.job_id(), ")");
  if (!step.has_error()) return absl::StrCat("gives no timing", job);
  if (step.outcome() == v1::STEP_OUTCOME_BUILD_FAILED) {
    return absl::StrCat("does not build", job, ": ", FirstLine(step.error().message()));
  }
  return absl::StrCat("fails", job, " with ", FormatError(step.error()));
}

}  // namespace tandem::bisection
