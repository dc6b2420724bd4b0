// What can be amiss with a job that passed.

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/expectations/fields.h"
#include "core/expectations/judge.h"
#include "core/fallback.h"
#include "core/method.h"
#include "core/text.h"
#include "core/triage/rulings.h"
#include "core/triage/slowdown.h"
#include "core/vocabulary.h"

namespace tandem::triage {
namespace {

using expecting::kMinSpeedup;

constexpr std::string_view kHowToCheck =
    "Run the same batch at the merge base, or connect a worker with --provision.";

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

// One run at the merge base answers all of a job's questions.
void WantMergeBase(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                   Judgement& judgement) {
  if (std::ranges::find(judgement.wanted, Question::kAtMergeBase, &Probe::question) ==
      judgement.wanted.end()) {
    Want(dossier, charge, run, Question::kAtMergeBase, 1, judgement);
  }
}

// Whether the two runs' figures of this field can be compared.
bool MeasuredAlike(const v1::Job& run, const v1::Job& other, std::string_view field) {
  return field == expecting::kGraphBreaks || Method::Of(run) == Method::Of(other);
}

// The trunk's nearest figure of this field may come from another method. It then says nothing about
// the expectation, so the merge base is run again, and until then the change is not blamed.
bool ExcuseIfOtherMethod(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                         v1::Finding& finding, Judgement& judgement) {
  const std::string& field = finding.deviation().field();
  const std::optional<TrunkCommit> trunk =
      NearestWith(dossier, [&](const v1::Job& other) { return expecting::CanJudge(other, field); });
  if (!trunk || std::ranges::any_of(trunk->runs, [&](const v1::Job& other) {
        return MeasuredAlike(run, other, field);
      })) {
    return false;
  }
  WantMergeBase(dossier, charge, run, judgement);
  Classify(finding, v1::FINDING_CLASS_UNDETERMINED,
           absl::StrCat("It was not checked whether the merge base falls short too: at ",
                        PlaceOf(*trunk), " the job was measured with ",
                        Method::Of(trunk->runs.back()).InWords(), ", and here with ",
                        Method::Of(run).InWords(), ". ", kHowToCheck));
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
  return true;
}

// Returns whether the trunk, as last measured, falls short too and is no better.
bool CompareShortfall(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                      v1::Finding& finding) {
  // Counts of instructions repeat to within this.
  constexpr double kRepeatability = 0.01;
  const v1::Deviation& own = finding.deviation();
  const std::optional<TrunkCommit> trunk = NearestWith(dossier, [&](const v1::Job& other) {
    return expecting::CanJudge(other, own.field()) && MeasuredAlike(run, other, own.field());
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
  if (!ExcuseIfUnstable(charge, run, finding) &&
      !ExcuseIfOtherMethod(dossier, charge, run, finding, judgement)) {
    if (CompareShortfall(dossier, charge, run, finding)) Excuse(finding);
    const bool known = !finding.compared_with().empty() && finding.commits_back() == 0;
    if (!known) WantMergeBase(dossier, charge, run, judgement);
  }
  judgement.findings.push_back(std::move(finding));
}

// An expectation may be far too loose: PyTorch's training tables also count the optimizer's breaks.
void JudgeFewerBreaks(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                      v1::Finding& finding, Judgement& judgement) {
  const std::optional<TrunkCommit> trunk = NearestWith(dossier, [](const v1::Job& other) {
    return expecting::CanJudge(other, expecting::kGraphBreaks);
  });
  if (!trunk) return;
  const uint32_t before = trunk->runs.back().result().graph_breaks();
  if (run.result().graph_breaks() <= before) return;
  finding.set_summary(absl::StrCat(Counted(run.result().graph_breaks(), "graph break"), ", where ",
                                   PlaceOf(*trunk), " has ", before));
  finding.mutable_deviation()->set_improved(false);
  finding.clear_evidence();
  SetComparedWith(*trunk, finding);
  Classify(finding, v1::FINDING_CLASS_REGRESSION,
           absl::StrCat(finding.deviation().file(), ":", finding.deviation().line(),
                        " expects more, but only the exact count accepts a new break."));
  if (!ExcuseIfUnstable(charge, run, finding) && trunk->commits_back > 0) {
    WantMergeBase(dossier, charge, run, judgement);
  }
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
    if (slowdown.lacks_comparable_run) {
      WantMergeBase(dossier, charge, run, judgement);
      judgement.notes.push_back(absl::StrCat(
          NameOf(finding), " was not checked for a slowdown: the trunk has no timing of it with ",
          Method::Of(run).InWords(), ". ", kHowToCheck));
    }
    if (slowdown.verdict == kSuspected) {
      judgement.notes.push_back(absl::StrCat(
          NameOf(finding), " may be slower, but that is not certain. ", slowdown.evidence));
    }
    return;
  }
  if (slowdown.verdict == kProven ||
      ExcuseIfOtherMethod(dossier, charge, run, finding, judgement)) {
    judgement.findings.push_back(std::move(finding));
    return;
  }
  if (CompareShortfall(dossier, charge, run, finding)) {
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

// A warning of tandem 0.4 may stand for a whole fallback although graphs were captured.
bool MayHaveFallenBack(const v1::Job& run) {
  return FellBack(run.result()) ||
         (Method::Of(run).revision == 0 && HasWarning(run.result(), kRanEager));
}

// `floor` is the `min_speedup` that the fallback misses, if there is one.
void JudgeFallback(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                   const std::optional<v1::Deviation>& floor, Judgement& judgement) {
  v1::Finding& finding = judgement.findings.emplace_back(FindingOn(
      run, v1::FINDING_CLASS_UNDETERMINED, "it fell back to eager: " + run.result().fallback()));
  if (floor) {
    *finding.mutable_deviation() = *floor;
    finding.add_evidence(absl::StrFormat("%s:%d expects a speedup of at least %g×.", floor->file(),
                                         floor->line(), floor->expected()));
  }
  if (ExcuseIfUnstable(charge, run, finding)) return;
  if (dossier.trunk.empty()) {
    finding.add_evidence(WhyNoEvidence(dossier, charge));
    return WantMergeBase(dossier, charge, run, judgement);
  }
  TrunkCommit nearest = dossier.trunk.front();
  const auto is_older = [&](const v1::Job& other) {
    return Method::Of(other).revision != Method::Of(run).revision;
  };
  const bool only_older = std::ranges::all_of(nearest.runs, is_older);
  if (!only_older) std::erase_if(nearest.runs, is_older);
  if (only_older || nearest.commits_back > 0) WantMergeBase(dossier, charge, run, judgement);
  SetComparedWith(nearest, finding);
  const std::string place = PlaceOf(nearest);
  if (std::ranges::any_of(nearest.runs, MayHaveFallenBack)) {
    Classify(finding, v1::FINDING_CLASS_BROKEN_TRUNK,
             absl::StrCat("It falls back at ", place, " too."));
  } else {
    Classify(finding, v1::FINDING_CLASS_NEW_FAILURE,
             absl::StrCat("It does not fall back at ", place, "."));
  }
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
      if (deviation.field() == expecting::kGraphBreaks) {
        JudgeFewerBreaks(dossier, charge, run, finding, judgement);
      }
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
    if (FellBack(run.result())) JudgeFallback(dossier, charge, run, std::nullopt, judgement);
    return JudgeTiming(dossier, charge, run, nullptr, judgement);
  }
  JudgeBuild(dossier, run, judgement);
  JudgeCounts(dossier, charge, run, judgement);
  auto floor = DeviationIn(charge.terms.expectations(), run, kMinSpeedup);
  if (!IsSweep(run.spec())) JudgeUnverifiable(dossier, charge, run, judgement);
  if (FellBack(run.result()) && (floor || !IsSweep(run.spec()))) {
    JudgeFallback(dossier, charge, run, std::exchange(floor, std::nullopt), judgement);
  }
  if (floor || !IsSweep(run.spec())) {
    JudgeTiming(dossier, charge, run, floor ? &*floor : nullptr, judgement);
  }
}

}  // namespace tandem::triage
