#include "core/gate/findings.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/batch/matrix.h"
#include "core/batch/vocabulary.h"
#include "core/gate/equivalence.h"
#include "core/job/job_match.h"
#include "core/scheduling/builds.h"
#include "core/scheduling/other_builds.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::gate {
namespace {

v1::GateOutcome UsualOutcome(v1::FindingClass kind) {
  switch (kind) {
    case v1::FINDING_CLASS_NEW_FAILURE:
    case v1::FINDING_CLASS_REGRESSION:
    case v1::FINDING_CLASS_UNDETERMINED:
      return v1::GATE_OUTCOME_BLOCKED;
    case v1::FINDING_CLASS_INCONCLUSIVE:
    case v1::FINDING_CLASS_MISSING:
    case v1::FINDING_CLASS_INFRA:
    case v1::FINDING_CLASS_CANCELLED:
      return v1::GATE_OUTCOME_INCOMPLETE;
    default:
      return v1::GATE_OUTCOME_PASSED;
  }
}

bool HasTreesForBoth(const v1::JobSpec& spec, const GateContext& charge) {
  return !spec.candidate().tree().empty() && !charge.terms.merge_base_tree().empty();
}

v1::Commit CommitOf(const std::string& id, const std::string& tree) {
  v1::Commit commit;
  commit.set_id(id);
  commit.set_tree(tree);
  return commit;
}

std::optional<v1::JobSpec> SpecFor(const JobEvidence& dossier, const GateContext& charge,
                                   const v1::Job& run, Question question) {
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
    return spec;
  }
  const bool has_trees = HasTreesForBoth(spec, charge);
  const bool can_move =
      spec.build_rule() == v1::BUILD_RULE_NEVER ? has_trees : !spec.candidate().commit().empty();
  if (!can_move || !IsBuildable(base)) return std::nullopt;
  const v1::Commit merge_base = CommitOf(base, charge.terms.merge_base_tree());
  if (question == Question::kAtMergeBase) {
    if (BatchHasChanged(dossier, charge)) return std::nullopt;
    return InBuildOf(std::move(spec), merge_base, kConfirmation);
  }
  // Both sides have the change's settings, which is fair. Its files would hide its own slowdown.
  if (dossier.files_changed && !has_trees) return std::nullopt;
  const v1::Commit head = CommitOf(charge.commit, spec.candidate().tree());
  return HeadToHead(std::move(spec), merge_base, head, kConfirmation);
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

std::string NameOf(const v1::Finding& finding) {
  return absl::StrCat(finding.model(), finding.shape().empty() ? "" : " at ", finding.shape(), ", ",
                      finding.backend(), " (job ", finding.job_id(), ")");
}

void Classify(v1::Finding& finding, v1::FindingClass kind, std::string evidence) {
  finding.set_finding_class(kind);
  finding.set_outcome(UsualOutcome(kind));
  finding.add_evidence(std::move(evidence));
}

bool ExcuseIfUnstable(const GateContext& charge, const v1::Job& run, v1::Finding& finding) {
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

std::vector<v1::Job> ProbesOf(const JobEvidence& dossier, Question question) {
  std::vector<v1::Job> jobs;
  for (const Probe& probe : dossier.probes) {
    if (probe.question == question) jobs.push_back(probe.job);
  }
  return jobs;
}

bool BatchHasChanged(const JobEvidence& dossier, const GateContext& charge) {
  return dossier.settings_changed ||
         (dossier.files_changed && !HasTreesForBoth(dossier.job.spec(), charge));
}

void Want(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
          Question question, size_t total, Judgement& judgement) {
  const std::optional<v1::JobSpec> spec = SpecFor(dossier, charge, run, question);
  if (!spec) return;
  for (size_t had = ProbesOf(dossier, question).size(); had < total; ++had) {
    Probe& probe = judgement.wanted.emplace_back(question, run.result().shape());
    *probe.job.mutable_spec() = *spec;
    // The layout of memory in one build's fork server can be worth 10%, so each repeat starts its
    // own.
    if (had > 0 && IsHeadToHead(*spec) && spec->build_rule() != v1::BUILD_RULE_NEVER) {
      probe.job.mutable_spec()->mutable_baseline()->set_own_server(true);
    }
  }
}

void WantMergeBase(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                   Judgement& judgement) {
  if (std::ranges::find(judgement.wanted, Question::kAtMergeBase, &Probe::question) ==
      judgement.wanted.end()) {
    Want(dossier, charge, run, Question::kAtMergeBase, 1, judgement);
  }
}

std::optional<TrunkCommit> NearestWith(const JobEvidence& dossier,
                                       absl::FunctionRef<bool(const v1::Job&)> wanted) {
  for (TrunkCommit commit : dossier.trunk) {
    std::erase_if(commit.runs, [&](const v1::Job& run) { return !wanted(run); });
    if (!commit.runs.empty()) return commit;
  }
  return std::nullopt;
}

}  // namespace tandem::gate
