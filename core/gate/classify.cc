#include "core/gate/classify.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/gate/equivalence.h"
#include "core/gate/findings.h"

namespace tandem {
namespace {

bool HasRun(const v1::Job& run) { return run.status() == v1::JOB_STATUS_OK || IsOwnFailure(run); }

// The run as if this case were all of it. The empty shape stands for a sweep as a whole, which
// passes once it has got as far as its cases.
v1::Job CaseOf(const v1::Job& run, const std::string& shape) {
  if (!IsSweep(run.spec()) || run.result().cases().empty()) return run;
  v1::Job one;
  one.set_id(run.id());
  one.set_worker(run.worker());
  *one.mutable_commit() = run.commit();
  *one.mutable_spec() = run.spec();
  *one.mutable_device() = run.device();
  const auto found = std::ranges::find(run.result().cases(), shape, &v1::Result::shape);
  if (found != run.result().cases().end()) *one.mutable_result() = *found;
  if (shape.empty() && run.status() == v1::JOB_STATUS_OK) {
    *one.mutable_result() = run.result();
    one.mutable_result()->clear_cases();
  }
  *one.mutable_result()->mutable_conditions() = run.result().conditions();
  if (shape.empty()) one.mutable_result()->set_status(v1::JOB_STATUS_OK);
  one.set_status(one.result().status());
  return one;
}

std::vector<std::string> ShapesOf(const JobEvidence& dossier) {
  if (!IsSweep(dossier.job.spec())) return {dossier.job.result().shape()};
  std::vector<std::string> shapes;
  const auto add = [&](const std::string& shape) {
    if (std::ranges::find(shapes, shape) == shapes.end()) shapes.push_back(shape);
  };
  for (const Trial& trial : dossier.trials) {
    if (IsOwnFailure(trial.job) && trial.job.result().cases().empty()) add("");
    for (const v1::Result& one : trial.job.result().cases()) add(one.shape());
  }
  if (shapes.empty() || std::ranges::none_of(dossier.trials, IsOwnFailure, &Trial::job)) add("");
  return shapes;
}

std::vector<Trial> CasesOf(const std::vector<Trial>& trials, const std::string& shape) {
  std::vector<Trial> cases;
  for (const Trial& trial : trials) {
    // A sweep that failed as a whole is one failure, not one for each shape.
    const bool whole = IsSweep(trial.job.spec()) && trial.job.result().cases().empty();
    if (whole && !shape.empty()) continue;
    cases.push_back({CaseOf(trial.job, shape), trial.worker_key, trial.worker_fault});
  }
  return cases;
}

bool IsUnbuilt(const v1::Job& run) { return run.result().error().kind() == v1::ERROR_KIND_BUILD; }

void DropWhatSaysNothing(JobEvidence& dossier) {
  const auto any_trial = [&](auto test) {
    return std::ranges::any_of(dossier.trials, test, &Trial::job);
  };
  // A commit that has been built since was not to blame.
  if (any_trial([](const v1::Job& run) { return HasRun(run) && !IsUnbuilt(run); })) {
    std::erase_if(dossier.trials, [](const Trial& trial) { return IsUnbuilt(trial.job); });
  }
  const bool unbuilt = any_trial(IsUnbuilt);
  const bool wrong = any_trial(
      [](const v1::Job& run) { return run.result().error().kind() == v1::ERROR_KIND_ACCURACY; });
  const auto says_nothing = [&](const v1::Job& run) {
    const bool unchecked = run.status() == v1::JOB_STATUS_OK && !Measures(run.spec(), kAccuracy);
    return !HasRun(run) || (IsUnbuilt(run) && !unbuilt) || (wrong && unchecked);
  };
  std::erase_if(dossier.twins, [&](const Trial& twin) { return says_nothing(twin.job); });
  for (TrunkCommit& commit : dossier.trunk) std::erase_if(commit.runs, says_nothing);
  std::erase_if(dossier.trunk, [](const TrunkCommit& commit) { return commit.runs.empty(); });
}

// The trunk includes what was run at the merge base for evidence.
JobEvidence DossierOfCase(const JobEvidence& whole, const GateContext& charge,
                          const std::string& shape) {
  JobEvidence dossier{.job = CaseOf(whole.job, shape),
                      .trials = CasesOf(whole.trials, shape),
                      .twins = CasesOf(whole.twins, shape),
                      .trunk = {{charge.terms.merge_base()}},
                      .advisory = whole.advisory,
                      .imported = whole.imported,
                      .files_changed = whole.files_changed,
                      .settings_changed = whole.settings_changed};
  for (const auto list : {&JobEvidence::probes, &JobEvidence::earlier_pairs}) {
    for (const Probe& probe : whole.*list) {
      if (IsSweep(whole.job.spec()) && probe.shape != shape) continue;
      (dossier.*list).push_back({probe.question, shape, CaseOf(probe.job, shape)});
    }
  }
  dossier.trunk[0].runs = gate::ProbesOf(dossier, Question::kAtMergeBase);
  for (const TrunkCommit& commit : whole.trunk) {
    if (commit.commits_back > 0) dossier.trunk.push_back({commit.id, commit.commits_back});
    for (const v1::Job& run : commit.runs) dossier.trunk.back().runs.push_back(CaseOf(run, shape));
  }
  DropWhatSaysNothing(dossier);
  return dossier;
}

v1::Finding WhyItNeverRan(const v1::Job& job, const GateContext& charge) {
  const v1::Error& error = job.result().error();
  v1::Finding finding = gate::FindingOn(job, v1::FINDING_CLASS_MISSING, error.message());
  if (job.result().has_error()) *finding.mutable_error() = error;
  switch (job.status()) {
    case v1::JOB_STATUS_CANCELLED:
      finding.set_summary(job.cancel_reason().empty() ? "cancelled" : job.cancel_reason());
      gate::Classify(finding, v1::FINDING_CLASS_CANCELLED, "It was cancelled before it ended.");
      break;
    case v1::JOB_STATUS_SKIPPED:
      if (job.spec().skip_reason().empty()) {
        finding.add_evidence("It was skipped. An override with 'skip' would make that deliberate.");
      } else {
        finding.add_evidence("The batch itself asks that it be skipped.");
        finding.set_outcome(v1::GATE_OUTCOME_PASSED);
      }
      break;
    case v1::JOB_STATUS_QUEUED:
    case v1::JOB_STATUS_RUNNING:
      finding.set_summary("still " + Word(job.status()));
      finding.add_evidence("It has not ended; --wait waits for it.");
      break;
    default:
      if (error.side() == "baseline" && !IsUnbuilt(job) && !charge.terms.merge_base().empty() &&
          job.spec().baseline().commit() == charge.terms.merge_base()) {
        gate::Classify(finding, v1::FINDING_CLASS_BROKEN_TRUNK,
                       "What failed is its baseline, which is the merge base.");
        break;
      }
      if (job.status() == v1::JOB_STATUS_OK || IsOwnFailure(job)) {
        finding.set_summary("its result has been invalidated");
      }
      gate::Classify(finding, v1::FINDING_CLASS_INFRA,
                     "That says nothing about the change, for or against.");
  }
  return finding;
}

void JudgeCase(const JobEvidence& dossier, const GateContext& charge, Judgement& judgement) {
  if (std::ranges::any_of(dossier.trials, IsOwnFailure, &Trial::job)) {
    return gate::JudgeFailures(dossier, charge, judgement);
  }
  for (const Trial& trial : std::views::reverse(dossier.trials)) {
    if (HasRun(trial.job)) return gate::JudgePass(dossier, charge, trial.job, judgement);
  }
  // A batch that was cancelled and sent again has left nothing out.
  const bool covered = std::ranges::any_of(dossier.twins, [&](const Trial& twin) {
    return StandsInFor(twin.job.spec(), dossier.job.spec()) &&
           !twin.job.id().starts_with(dossier.job.batch_id() + "-");
  });
  if (!covered || !HasEnded(dossier.job.status())) {
    judgement.findings.push_back(WhyItNeverRan(dossier.job, charge));
  }
}

// A backend need not take every shape of a sweep, but it must keep those that the trunk ran.
void JudgeUnsupportedShape(const JobEvidence& dossier, v1::Finding& finding) {
  finding.clear_evidence();
  for (const TrunkCommit& commit : dossier.trunk) {
    for (const v1::Job& run : commit.runs | std::views::reverse) {
      const auto& cases = run.result().cases();
      const auto found = std::ranges::find(cases, finding.shape(), &v1::Result::shape);
      if (found == cases.end()) continue;
      const bool ran = found->status() == v1::JOB_STATUS_OK;
      gate::SetComparedWith(commit, finding);
      finding.add_evidence(absl::StrCat(ran ? "It ran at " : "It did not pass at ",
                                        gate::PlaceOf(commit), ran ? "." : " either."));
      if (!ran) finding.set_outcome(v1::GATE_OUTCOME_PASSED);
      return;
    }
  }
  finding.add_evidence("The rest of the sweep ran, and the trunk has no run of this shape.");
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
}

}  // namespace

Judgement ClassifyJob(const JobEvidence& dossier, const GateContext& charge) {
  Judgement all;
  for (const std::string& shape : ShapesOf(dossier)) {
    Judgement one;
    JudgeCase(DossierOfCase(dossier, charge, shape), charge, one);
    std::ranges::move(one.findings, std::back_inserter(all.findings));
    std::ranges::move(one.wanted, std::back_inserter(all.wanted));
    std::ranges::move(one.notes, std::back_inserter(all.notes));
  }
  for (v1::Finding& finding : all.findings) {
    if (dossier.job.status() == v1::JOB_STATUS_OK && !finding.shape().empty() &&
        finding.error().kind() == v1::ERROR_KIND_UNSUPPORTED) {
      JudgeUnsupportedShape(dossier, finding);
    }
    if (!dossier.advisory || finding.outcome() != v1::GATE_OUTCOME_INCOMPLETE) continue;
    finding.set_advisory(true);
    finding.set_outcome(v1::GATE_OUTCOME_PASSED);
    finding.add_evidence("The batch marks its device advisory.");
  }
  return all;
}

void Conclude(v1::GateReport& report) {
  auto& findings = *report.mutable_findings();
  std::stable_sort(findings.pointer_begin(), findings.pointer_end(),
                   [](const v1::Finding* a, const v1::Finding* b) {
                     return std::pair(b->outcome(), a->finding_class()) <
                            std::pair(a->outcome(), b->finding_class());
                   });
  report.set_outcome(findings.empty() ? v1::GATE_OUTCOME_PASSED : findings[0].outcome());
}

}  // namespace tandem
