#include "core/gate/expected_figures.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/expectations/fields.h"
#include "core/expectations/judge.h"
#include "core/gate/findings.h"
#include "core/timing/method.h"

namespace tandem::gate {
namespace {

// Whether the two runs' figures of this field can be compared.
bool MeasuredAlike(const v1::Job& run, const v1::Job& other, std::string_view field) {
  return field == expectations::kGraphBreaks || Method::Of(run) == Method::Of(other);
}

}  // namespace

v1::Finding FindingOf(const v1::Job& run, v1::FindingClass kind, const v1::Deviation& deviation) {
  v1::Finding finding = FindingOn(run, kind, deviation.message());
  *finding.mutable_deviation() = deviation;
  return finding;
}

std::optional<TrunkCommit> NearestComparable(const JobEvidence& dossier, const v1::Job& run,
                                             std::string_view field) {
  return NearestWith(dossier, [&](const v1::Job& other) {
    return expectations::CanJudge(other, field) && MeasuredAlike(run, other, field);
  });
}

bool ExcuseIfOtherMethod(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                         v1::Finding& finding, Judgement& judgement) {
  const std::string& field = finding.deviation().field();
  const std::optional<TrunkCommit> trunk = NearestWith(
      dossier, [&](const v1::Job& other) { return expectations::CanJudge(other, field); });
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

bool CompareShortfall(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                      v1::Finding& finding) {
  // Counts of instructions repeat to within this.
  constexpr double kRepeatability = 0.01;
  const v1::Deviation& own = finding.deviation();
  const std::optional<TrunkCommit> trunk = NearestComparable(dossier, run, own.field());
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
  const double slack = expectations::IsCompilerCount(own.field()) ? 0 : kRepeatability;
  return own.field() == expectations::kMinSpeedup || own.actual() <= theirs->actual() * (1 + slack);
}

void Excuse(v1::Finding& finding) {
  finding.set_finding_class(v1::FINDING_CLASS_BROKEN_TRUNK);
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
}

}  // namespace tandem::gate
