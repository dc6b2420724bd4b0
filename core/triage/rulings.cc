#include "core/triage/rulings.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/builds.h"
#include "core/job_match.h"
#include "core/matrix.h"
#include "core/other_builds.h"
#include "core/short_commit.h"
#include "core/text.h"
#include "core/time_text.h"
#include "core/triage/likeness.h"
#include "core/vocabulary.h"

namespace tandem::triage {
namespace {

v1::GateOutcome UsualOutcome(v1::FindingClass kind) {
  switch (kind) {
    case v1::FINDING_CLASS_NEW_FAILURE:
    case v1::FINDING_CLASS_REGRESSION:
    case v1::FINDING_CLASS_UNDETERMINED:
      return v1::GATE_OUTCOME_BLOCKED;
    case v1::FINDING_CLASS_MISSING:
    case v1::FINDING_CLASS_INFRA:
    case v1::FINDING_CLASS_CANCELLED:
      return v1::GATE_OUTCOME_INCOMPLETE;
    default:
      return v1::GATE_OUTCOME_PASSED;
  }
}

std::optional<v1::JobSpec> SpecFor(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                                   Question question) {
  v1::JobSpec spec = run.spec();
  if (IsSweep(spec) && !run.result().shape().empty()) {
    spec.clear_shapes();
    spec.add_shapes(run.result().shape());
  }
  // Another model of the same kind would answer another question.
  spec.set_device(DeviceOf(run));
  const std::string& base = charge.terms.merge_base();
  if (question == Question::kAgain) {
    spec.set_purpose(kConfirmation);
    spec.clear_exit_on_accuracy_failure();
    return WithFollowUpBudget(std::move(spec));
  }
  if (spec.candidate().commit().empty() || !IsBuildable(base) || dossier.batch_changed) {
    return std::nullopt;
  }
  return question == Question::kAtMergeBase
             ? InBuildOf(std::move(spec), base, kConfirmation)
             : HeadToHead(std::move(spec), base, charge.commit, kConfirmation);
}

}  // namespace

v1::Finding FindingOn(const v1::Job& run, v1::FindingClass kind, std::string summary) {
  v1::Finding finding;
  finding.set_finding_class(kind);
  finding.set_outcome(UsualOutcome(kind));
  finding.set_job_id(run.id());
  finding.set_model(run.spec().model());
  finding.set_backend(run.spec().candidate().backend().name());
  finding.set_dtype(run.spec().dtype());
  finding.set_mode(run.spec().mode());
  finding.set_device(DeviceOf(run));
  finding.set_shape(run.result().shape());
  finding.set_summary(std::move(summary));
  return finding;
}

void Classify(v1::Finding& finding, v1::FindingClass kind, std::string evidence) {
  finding.set_finding_class(kind);
  finding.set_outcome(UsualOutcome(kind));
  finding.add_evidence(std::move(evidence));
}

bool ExcuseIfUnstable(const Charge& charge, const v1::Job& run, v1::Finding& finding) {
  for (const v1::UnstableMark& mark : charge.unstable) {
    if (!Matches(mark.match(), run)) continue;
    const std::string until = FormatMinute(mark.expiry_time());
    Classify(
        finding, v1::FINDING_CLASS_UNSTABLE,
        absl::StrCat(mark.marked_by(), " marked it unstable until ", until, ": ", mark.reason()));
    return true;
  }
  return false;
}

std::string PlaceOf(const TrunkCommit& commit) {
  if (commit.commits_back == 0) return "the merge base " + ShortCommit(commit.id);
  return absl::StrCat(ShortCommit(commit.id), " (the nearest measured ancestor, ",
                      Counted(commit.commits_back, "commit"), " before the merge base)");
}

void SetComparedWith(const TrunkCommit& commit, v1::Finding& finding) {
  finding.set_compared_with(commit.id);
  finding.set_commits_back(commit.commits_back);
}

std::vector<v1::Job> ProbesOf(const Dossier& dossier, Question question) {
  std::vector<v1::Job> jobs;
  for (const Probe& probe : dossier.probes) {
    if (probe.question == question) jobs.push_back(probe.job);
  }
  return jobs;
}

void Want(const Dossier& dossier, const Charge& charge, const v1::Job& run, Question question,
          size_t total, Judgement& judgement) {
  const std::optional<v1::JobSpec> spec = SpecFor(dossier, charge, run, question);
  if (!spec) return;
  for (size_t had = ProbesOf(dossier, question).size(); had < total; ++had) {
    Probe& probe = judgement.wanted.emplace_back(question, run.result().shape());
    *probe.job.mutable_spec() = *spec;
    if (had > 0 && IsHeadToHead(*spec))
      probe.job.mutable_spec()->mutable_baseline()->set_own_server(true);
  }
}

}  // namespace tandem::triage
