#include "core/bisection/summary.h"

#include <set>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/steps.h"
#include "core/job/job_description.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

std::string_view FirstLine(std::string_view text) { return text.substr(0, text.find('\n')); }

std::string FormatRange(const v1::Bisection& bisection) {
  return absl::StrCat(Counted(bisection.commits_left(), "commit"), " (",
                      ShortCommit(bisection.last_good().id()), "..",
                      ShortCommit(bisection.first_bad().id()), ")");
}

std::string DescribeChange(const v1::Bisection& bisection) {
  if (bisection.symptom() != v1::SYMPTOM_SLOWDOWN) {
    return bisection.symptom() == v1::SYMPTOM_ACCURACY ? "began to give a wrong answer"
                                                       : "began to fail";
  }
  const v1::Estimate& percent = bisection.has_slowdown_percent()
                                    ? bisection.slowdown_percent()
                                    : bisection.total_slowdown_percent();
  return absl::StrCat("became ", FormatSlowdown(percent));
}

std::string DescribeCulprit(const v1::Bisection& bisection) {
  const std::string opening = absl::StrCat("Commit ", ShortCommit(bisection.culprit().id()),
                                           " made ", TitleOf(bisection.job()));
  if (bisection.symptom() == v1::SYMPTOM_SLOWDOWN) {
    return absl::StrCat(opening, " ", FormatSlowdown(bisection.slowdown_percent()));
  }
  return absl::StrCat(
      opening, bisection.symptom() == v1::SYMPTOM_ACCURACY ? " give a wrong answer" : " fail",
      ", in ", bisection.failures(), " of ", Counted(bisection.runs(), "run"));
}

std::string Summarize(const v1::Bisection& bisection, const Progress& progress) {
  switch (progress.state) {
    case v1::BISECTION_STATE_FOUND:
      return DescribeCulprit(bisection);
    case v1::BISECTION_STATE_RANGE:
      return absl::StrCat("The job ", TitleOf(bisection.job()), " ", DescribeChange(bisection),
                          " within ", FormatRange(bisection), ": ", progress.reason);
    case v1::BISECTION_STATE_NOT_REPRODUCED:
      return absl::StrCat("The change did not reproduce: ", progress.reason);
    case v1::BISECTION_STATE_INCONCLUSIVE:
      return absl::StrCat("No conclusion: ", progress.reason);
    case v1::BISECTION_STATE_FAILED:
      return absl::StrCat("The bisection's jobs could not run: ", progress.reason);
    case v1::BISECTION_STATE_CANCELLED:
      return absl::StrCat("Cancelled: ", progress.reason);
    default:
      if (!progress.reproduced) return "Comparing the good commit with the bad one";
      return absl::StrCat(bisection.commits_left() > 1 ? "Narrowing down " : "Confirming ",
                          FormatRange(bisection));
  }
}

}  // namespace

v1::Bisection ToBisection(const v1::BisectionPlan& plan, const Progress& progress) {
  v1::Bisection bisection;
  *bisection.mutable_good() = *plan.commits().begin();
  *bisection.mutable_bad() = *plan.commits().rbegin();
  bisection.set_commit_count(plan.commits_size() - 1);
  std::set<std::string> devices;
  for (const v1::JobSpec& job : plan.jobs()) devices.insert(job.device());
  bisection.mutable_devices()->Assign(devices.begin(), devices.end());
  bisection.set_state(progress.state);
  bisection.set_symptom(progress.symptom);
  if (progress.job_index) *bisection.mutable_job() = plan.jobs(*progress.job_index);
  if (progress.reproduced || progress.running()) {
    *bisection.mutable_last_good() = plan.commits(progress.last_good);
    *bisection.mutable_first_bad() = plan.commits(progress.first_bad);
    bisection.set_commits_left(progress.first_bad - progress.last_good);
  }
  if (progress.state == v1::BISECTION_STATE_FOUND)
    *bisection.mutable_culprit() = bisection.first_bad();
  if (!progress.running() && progress.effect.runs > 0) {
    *bisection.mutable_slowdown_percent() = progress.effect.InPercent();
  }
  if (progress.total.runs > 0)
    *bisection.mutable_total_slowdown_percent() = progress.total.InPercent();
  if (progress.error) *bisection.mutable_error() = *progress.error;
  bisection.set_failures(progress.failures);
  bisection.set_runs(progress.runs);
  bisection.mutable_notes()->Assign(progress.notes.begin(), progress.notes.end());
  bisection.set_summary(Summarize(bisection, progress));
  return bisection;
}

std::string FormatError(const v1::Error& error) {
  return absl::StrCat(Word(error.kind()), ": ", FirstLine(error.message()));
}

std::string DescribeUnusableStep(const v1::BisectionStep& step) {
  const std::string job = absl::StrCat(" (job ", step.job_id(), ")");
  if (!step.has_error()) return absl::StrCat("could not be timed", job);
  if (step.outcome() == v1::STEP_OUTCOME_BUILD_FAILED) {
    return absl::StrCat("does not build", job, ": ", FirstLine(step.error().message()));
  }
  return absl::StrCat("fails", job, " with ", FormatError(step.error()));
}

}  // namespace tandem::bisection
