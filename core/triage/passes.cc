// What can be amiss with a job that passed.

#include <algorithm>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/expectations/fields.h"
#include "core/expectations/judge.h"
#include "core/triage/rulings.h"
#include "core/triage/slowdown.h"
#include "core/vocabulary.h"

namespace tandem::triage {
namespace {

using expecting::kMinSpeedup;

// The nearest commit that has such runs, with those alone.
std::optional<TrunkCommit> NearestWith(const Dossier& dossier,
                                       absl::FunctionRef<bool(const v1::Job&)> wanted) {
  for (TrunkCommit commit : dossier.trunk) {
    std::erase_if(commit.runs, [&](const v1::Job& run) { return !wanted(run); });
    if (!commit.runs.empty()) return commit;
  }
  return std::nullopt;
}

v1::Finding FindingOf(const v1::Job& run, v1::FindingClass kind, const v1::Deviation& deviation) {
  v1::Finding finding = FindingOn(run, kind, deviation.message());
  *finding.mutable_deviation() = deviation;
  return finding;
}

// Returns whether the trunk, as last measured, falls short too and is no better.
bool CompareShortfall(const Dossier& dossier, const Charge& charge, v1::Finding& finding) {
  // Counts of instructions repeat to within this.
  constexpr double kRepeatability = 0.01;
  const v1::Deviation& own = finding.deviation();
  const std::optional<TrunkCommit> trunk = NearestWith(dossier, [&](const v1::Job& run) {
    return expecting::FigureOf(run, own.field()).has_value();
  });
  if (!trunk) {
    finding.add_evidence(absl::StrCat(own.file(), ":", own.line(), " expects better."));
    return false;
  }
  SetComparedWith(*trunk, finding);
  const std::optional<v1::Deviation> theirs =
      DeviationIn(charge.terms.expectations(), trunk->runs.back(), own.field());
  if (!theirs || theirs->improved()) {
    finding.add_evidence(absl::StrCat("It does not fall short at ", PlaceOf(*trunk), "."));
    return false;
  }
  finding.add_evidence(absl::StrCat("At ", PlaceOf(*trunk), ": ", theirs->message(), "."));
  const double slack = own.field() == expecting::kGraphBreaks ? 0 : kRepeatability;
  return own.field() == kMinSpeedup || own.actual() <= theirs->actual() * (1 + slack);
}

void Excuse(v1::Finding& finding) {
  finding.set_finding_class(v1::FINDING_CLASS_BROKEN_TRUNK);
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
}

void JudgeCount(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                const v1::Deviation& deviation, Judgement& judgement) {
  v1::Finding finding = FindingOf(run, v1::FINDING_CLASS_REGRESSION, deviation);
  if (!ExcuseIfUnstable(charge, run, finding)) {
    if (CompareShortfall(dossier, charge, finding)) Excuse(finding);
    const bool known = !finding.compared_with().empty() && finding.commits_back() == 0;
    // Several counts of one job need only one run.
    if (!known && judgement.wanted.empty()) {
      Want(dossier, charge, run, Question::kAtMergeBase, 1, judgement);
    }
  }
  judgement.findings.push_back(std::move(finding));
}

std::string NameOf(const v1::Finding& finding) {
  return absl::StrCat(finding.model(), finding.shape().empty() ? "" : " at ", finding.shape(), ", ",
                      finding.backend(), " (job ", finding.job_id(), ")");
}

void JudgeTiming(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                 const v1::Deviation* floor, Judgement& judgement) {
  using enum Slowdown::Verdict;
  const Slowdown slowdown = JudgeSpeed(dossier, charge, run, floor != nullptr);
  v1::Finding finding = floor != nullptr
                            ? FindingOf(run, v1::FINDING_CLASS_REGRESSION, *floor)
                            : FindingOn(run, v1::FINDING_CLASS_REGRESSION,
                                        absl::StrFormat("%.1f%% slower", slowdown.percent.value()));
  if (slowdown.verdict != kNoSign) {
    finding.add_evidence(slowdown.evidence);
    *finding.mutable_slowdown_percent() = slowdown.percent;
    if (slowdown.compared_with) SetComparedWith(*slowdown.compared_with, finding);
  }
  const bool amiss = floor != nullptr || slowdown.verdict == kProven;
  if (ExcuseIfUnstable(charge, run, finding)) {
    if (amiss) judgement.findings.push_back(std::move(finding));
    return;
  }
  Want(dossier, charge, run, slowdown.question, slowdown.paired_runs_wanted, judgement);
  if (!amiss) {
    if (slowdown.verdict == kSuspected) {
      judgement.notes.push_back(absl::StrCat(
          NameOf(finding), " may be slower, but that is not certain. ", slowdown.evidence));
    }
    return;
  }
  if (slowdown.verdict != kProven && CompareShortfall(dossier, charge, finding)) {
    Excuse(finding);
  } else if (slowdown.verdict == kCleared && slowdown.percent.low() <= 0) {
    judgement.notes.push_back(absl::StrCat(NameOf(finding), " has ", finding.summary(),
                                           ", but is no slower. ", slowdown.evidence));
    return;
  }
  judgement.findings.push_back(std::move(finding));
}

// A change that turns the reference itself into NaN would otherwise pass every check.
void JudgeUnverifiable(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                       Judgement& judgement) {
  if (run.result().accuracy().verdict() != v1::VERDICT_UNVERIFIABLE) return;
  v1::Finding finding = FindingOn(run, v1::FINDING_CLASS_NEW_FAILURE,
                                  "unverifiable: " + run.result().accuracy().explanation());
  const std::optional<TrunkCommit> trunk =
      NearestWith(dossier, [](const v1::Job& other) { return Measures(other.spec(), kAccuracy); });
  if (!trunk || trunk->runs.back().result().accuracy().verdict() != v1::VERDICT_PASS) {
    judgement.notes.push_back(NameOf(finding) + " ran, but its answer could not be checked.");
    return;
  }
  SetComparedWith(*trunk, finding);
  finding.add_evidence(absl::StrCat("Its answer could be checked at ", PlaceOf(*trunk), "."));
  ExcuseIfUnstable(charge, run, finding);
  judgement.findings.push_back(std::move(finding));
}

// While no worker builds commits, a commit only labels its run.
void JudgeBuild(const Dossier& dossier, const v1::Job& run, Judgement& judgement) {
  const auto is_built = [](const v1::Job& one) { return !one.spec().candidate().commit().empty(); };
  if (is_built(run) || dossier.trunk.empty()) return;
  const TrunkCommit& nearest = dossier.trunk.front();
  if (!std::ranges::all_of(nearest.runs, is_built)) return;
  v1::Finding& finding = judgement.findings.emplace_back(
      FindingOn(run, v1::FINDING_CLASS_MISSING, "it did not run in the change's build"));
  finding.add_evidence(absl::StrCat("At ", PlaceOf(nearest),
                                    " it ran in the commit's own build. Submit it again, once a "
                                    "worker with --provision is connected."));
}

}  // namespace

void JudgeCounts(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                 Judgement& judgement) {
  for (const v1::Deviation& deviation : Deviations(charge.terms.expectations(), run)) {
    if (deviation.improved()) {
      v1::Finding finding = FindingOf(run, v1::FINDING_CLASS_UNEXPECTED_PASS, deviation);
      finding.add_evidence(
          absl::StrCat(deviation.file(), ":", deviation.line(), " expects worse."));
      judgement.findings.push_back(std::move(finding));
    } else if (deviation.field() != kMinSpeedup) {
      JudgeCount(dossier, charge, run, deviation, judgement);
    }
  }
}

void JudgePass(const Dossier& dossier, const Charge& charge, const v1::Job& run,
               Judgement& judgement) {
  // Expectations are of a sweep as a whole, and all else is judged case by case.
  if (IsSweep(run.spec()) && !run.result().shape().empty()) {
    JudgeUnverifiable(dossier, charge, run, judgement);
    return JudgeTiming(dossier, charge, run, nullptr, judgement);
  }
  JudgeBuild(dossier, run, judgement);
  JudgeCounts(dossier, charge, run, judgement);
  const auto floor = DeviationIn(charge.terms.expectations(), run, kMinSpeedup);
  if (!IsSweep(run.spec())) JudgeUnverifiable(dossier, charge, run, judgement);
  if (floor || !IsSweep(run.spec())) {
    JudgeTiming(dossier, charge, run, floor ? &*floor : nullptr, judgement);
  }
}

}  // namespace tandem::triage
