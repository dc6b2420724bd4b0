// Judges a run's graph breaks, recompiles and instruction counts.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/expectations/fields.h"
#include "core/expectations/judge.h"
#include "core/gate/expected_figures.h"
#include "core/gate/findings.h"

namespace tandem::gate {
namespace {

constexpr int kMaxEventsListed = 5;

const v1::CompilerEvents& EventsOf(const v1::Job& run, std::string_view field) {
  const v1::Diagnostics& diagnostics = run.result().diagnostics();
  return field == expectations::kGraphBreaks ? diagnostics.graph_breaks()
                                             : diagnostics.recompiles();
}

// Events are matched by their code, because an edit moves the lines of the old ones.
void ListNewEvents(const JobEvidence& dossier, const v1::Job& run, v1::Finding& finding) {
  const std::string& field = finding.deviation().field();
  v1::CompilerEvents unmatched;
  if (const auto trunk = NearestComparable(dossier, run, field)) {
    unmatched = EventsOf(trunk->runs.back(), field);
  }
  auto& old_events = *unmatched.mutable_events();
  int listed = 0;
  for (const v1::CompilerEvent& event : EventsOf(run, field).events()) {
    const auto old = std::ranges::find_if(old_events, [&](const v1::CompilerEvent& other) {
      return other.reason() == event.reason() && other.code() == event.code() &&
             other.count() >= event.count();
    });
    if (old != old_events.end()) {
      old_events.erase(old);
    } else if (++listed <= kMaxEventsListed) {
      finding.add_evidence(absl::StrCat(
          event.file().empty() ? "" : absl::StrCat(event.file(), ":", event.line(), ": "),
          event.reason().substr(0, event.reason().find('\n'))));
    }
  }
}

void JudgeCount(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                const v1::Deviation& deviation, Judgement& judgement) {
  v1::Finding finding = FindingOf(run, v1::FINDING_CLASS_REGRESSION, deviation);
  if (!ExcuseIfUnstable(charge, run, finding) &&
      !ExcuseIfOtherMethod(dossier, charge, run, finding, judgement)) {
    if (CompareShortfall(dossier, charge, run, finding)) Excuse(finding);
    if (expectations::IsCompilerCount(deviation.field())) ListNewEvents(dossier, run, finding);
    const bool known = !finding.compared_with().empty() && finding.commits_back() == 0;
    if (!known) WantMergeBase(dossier, charge, run, judgement);
  }
  judgement.findings.push_back(std::move(finding));
}

// Returns whether the run has more graph breaks, or more recompiles, than the trunk.
bool JudgeAgainstTrunk(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                       std::string_view field, Judgement& judgement) {
  const double count = expectations::FigureOf(run, field).value_or(0);
  if (count == 0) return false;
  const std::string words = expectations::CompilerCountInWords(field, count);
  v1::Finding finding = FindingOn(run, v1::FINDING_CLASS_REGRESSION, words);
  const bool unstable = ExcuseIfUnstable(charge, run, finding);
  const std::optional<TrunkCommit> trunk = NearestComparable(dossier, run, field);
  if (!unstable && (!trunk || trunk->commits_back > 0))
    WantMergeBase(dossier, charge, run, judgement);
  if (!trunk) {
    judgement.notes.push_back(absl::StrCat(NameOf(finding), " has ", words,
                                           ". The trunk has no count to compare that with."));
    return false;
  }
  const double before = expectations::FigureOf(trunk->runs.back(), field).value_or(0);
  if (count <= before) return false;
  finding.set_summary(absl::StrCat(words, ", where ", PlaceOf(*trunk), " has ", before));
  v1::Deviation& deviation = *finding.mutable_deviation();
  deviation.set_field(field);
  deviation.set_message(finding.summary());
  deviation.set_expected(before);
  deviation.set_actual(count);
  SetComparedWith(*trunk, finding);
  ListNewEvents(dossier, run, finding);
  finding.add_evidence(
      "To accept the new count, run the gate with --expected FILE --update, and commit the file.");
  judgement.findings.push_back(std::move(finding));
  return true;
}

}  // namespace

void JudgeCounts(const JobEvidence& dossier, const GateContext& charge, const v1::Job& run,
                 Judgement& judgement) {
  const Expectations& expectations = charge.terms.expectations();
  for (const v1::Deviation& deviation : Deviations(expectations, run)) {
    if (!deviation.improved()) {
      if (deviation.field() != expectations::kMinSpeedup)
        JudgeCount(dossier, charge, run, deviation, judgement);
      continue;
    }
    // Only the exact count accepts a new event, since an expectation may be far too loose.
    // PyTorch's training tables also count the optimizer's graph breaks.
    if (expectations::IsCompilerCount(deviation.field()) &&
        JudgeAgainstTrunk(dossier, charge, run, deviation.field(), judgement)) {
      continue;
    }
    judgement.findings.emplace_back(FindingOf(run, v1::FINDING_CLASS_UNEXPECTED_PASS, deviation))
        .add_evidence(absl::StrCat(deviation.file(), ":", deviation.line(), " expects worse."));
  }
  for (const std::string_view field : expectations::kCompilerCounts) {
    if (expectations::Holder(expectations, run, field) == nullptr) {
      JudgeAgainstTrunk(dossier, charge, run, field, judgement);
    }
  }
}

}  // namespace tandem::gate
