// Whose fault a failure is.

#include <algorithm>
#include <boost/math/distributions/hypergeometric.hpp>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/expectations/judge.h"
#include "core/gate/equivalence.h"
#include "core/gate/findings.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::gate {
namespace {

// Enough for a job that fails half the time to show both faces, as a rule.
constexpr unsigned kRunsToShowAFlake = 4;

// Runs, by how they compare with one failure.
struct Tally {
  unsigned same = 0;
  unsigned other = 0;
  unsigned passed = 0;

  unsigned total() const { return same + other + passed; }
  void Add(const v1::Job& run, const v1::Job& failure) {
    if (run.status() == v1::JOB_STATUS_OK) ++passed;
    if (IsOwnFailure(run)) ++(SameFailure(run.result(), failure.result()) ? same : other);
  }
};

Tally TallyOf(const std::vector<v1::Job>& runs, const v1::Job& failure) {
  Tally tally;
  for (const v1::Job& run : runs) tally.Add(run, failure);
  return tally;
}

Tally TallyOfChange(const JobEvidence& dossier, const v1::Job& failure) {
  Tally tally = TallyOf(ProbesOf(dossier, Question::kAgain), failure);
  for (const Trial& trial : dossier.trials) tally.Add(trial.job, failure);
  for (const Trial& trial : dossier.twins) tally.Add(trial.job, failure);
  return tally;
}

std::string Describe(const v1::Error& error) {
  constexpr size_t kLongest = 300;
  const std::string& message = error.message();
  return absl::StrCat(Word(error.kind()), ": ",
                      ToValidUtf8(message.substr(0, std::min(message.find('\n'), kLongest))));
}

// The trunk's runs back to the earliest such failure, if that comes and goes. One episode that was
// mended, or reverted, is no flake.
std::optional<Tally> FlakesOnTrunk(const std::vector<TrunkCommit>& trunk, const v1::Job& failure) {
  Tally so_far;
  Tally to_earliest;
  bool mixed = false;
  bool failing = false;
  int episodes = 0;
  for (const TrunkCommit& commit : trunk) {
    const Tally here = TallyOf(commit.runs, failure);
    for (const v1::Job& run : commit.runs) so_far.Add(run, failure);
    if (here.same > 0) to_earliest = so_far;
    mixed |= here.same > 0 && here.passed > 0;
    if (here.same > 0 && !failing) ++episodes;
    failing = here.same > 0 || (failing && here.passed == 0);
  }
  return mixed || episodes >= 2 ? std::optional(to_earliest) : std::nullopt;
}

// Fisher's exact test. It cannot see much where the trunk has few runs, so a change that has not
// passed once in several is held against the trunk's bare rate.
bool FailsMoreOften(const Tally& change, const Tally& trunk) {
  constexpr double kSignificance = 0.05;
  constexpr double kTooUnlucky = 0.1;
  const double rate = static_cast<double>(trunk.same) / trunk.total();
  if (change.passed == 0 && change.same >= kRunsToShowAFlake &&
      std::pow(rate, change.same) < kTooUnlucky) {
    return true;
  }
  const boost::math::hypergeometric_distribution<> failures(
      change.same + trunk.same, change.total(), change.total() + trunk.total());
  const auto [least, most] = support(failures);
  double tail = 0;
  for (auto count = std::max<uint64_t>(least, change.same); count <= most; ++count) {
    tail += pdf(failures, count);
  }
  return tail < kSignificance;
}

// Every such failure was on a worker with a record, and it passed on another of the same model.
bool ExcuseIfWorkersFault(const JobEvidence& dossier, const v1::Job& failure,
                          v1::Finding& finding) {
  std::vector<Trial> trials = dossier.trials;
  trials.insert(trials.end(), dossier.twins.begin(), dossier.twins.end());
  const Trial* blamed = nullptr;
  for (const Trial& trial : trials) {
    if (!IsOwnFailure(trial.job) || !SameFailure(trial.job.result(), failure.result())) continue;
    if (trial.worker_fault.empty()) return false;
    blamed = &trial;
  }
  if (blamed == nullptr) return false;
  const std::string accusation =
      absl::StrCat("It failed only on ", blamed->job.worker(), ", which ", blamed->worker_fault);
  const auto pass = std::ranges::find_if(trials, [&](const Trial& trial) {
    return trial.job.status() == v1::JOB_STATUS_OK && trial.worker_key != blamed->worker_key &&
           trial.job.device().name() == blamed->job.device().name();
  });
  if (pass == trials.end()) {
    finding.add_evidence(accusation + "; a rerun with --elsewhere would tell.");
    return false;
  }
  Classify(finding, v1::FINDING_CLASS_FLAKY,
           absl::StrCat(accusation, ", and passed on ", pass->job.worker(), "."));
  return true;
}

void RuleWithoutTrunk(const JobEvidence& dossier, const GateContext& charge, const v1::Job& failure,
                      v1::Finding& finding) {
  if (finding.has_deviation()) {
    const v1::Deviation& deviation = finding.deviation();
    Classify(finding, v1::FINDING_CLASS_NEW_FAILURE,
             absl::StrCat(deviation.file(), ":", deviation.line(), " expects otherwise."));
  } else if (IsHeadToHead(failure.spec()) &&
             failure.result().error().kind() == v1::ERROR_KIND_ACCURACY) {
    Classify(finding, v1::FINDING_CLASS_NEW_FAILURE,
             "Its answer is not that of the same backend on the baseline's side.");
  } else {
    Classify(finding, v1::FINDING_CLASS_UNDETERMINED, WhyNoEvidence(dossier, charge));
  }
}

void RuleByTrunk(const JobEvidence& dossier, const v1::Job& failure, const Tally& change,
                 v1::Finding& finding) {
  const TrunkCommit& nearest = dossier.trunk.front();
  const Tally there = TallyOf(nearest.runs, failure);
  const std::string place = PlaceOf(nearest);
  SetComparedWith(nearest, finding);
  if (there.same > 0 && there.passed == 0) {
    Classify(finding, change.passed > 0 ? v1::FINDING_CLASS_FLAKY : v1::FINDING_CLASS_BROKEN_TRUNK,
             absl::StrCat("It fails in the same way at ", place, "."));
  } else if (const std::optional<Tally> flakes = FlakesOnTrunk(dossier.trunk, failure)) {
    const bool worse = FailsMoreOften(change, *flakes);
    Classify(finding, worse ? v1::FINDING_CLASS_NEW_FAILURE : v1::FINDING_CLASS_FLAKY,
             absl::StrCat("The same failure comes and goes on the trunk, in ", flakes->same,
                          " of its last ", Counted(flakes->total(), "run"),
                          worse ? ", which is too seldom to explain this." : "."));
  } else {
    Classify(finding, v1::FINDING_CLASS_NEW_FAILURE,
             there.passed > 0 ? absl::StrCat("It passes at ", place, ".")
                              : absl::StrCat("It fails at ", place, " too, but otherwise: ",
                                             Describe(nearest.runs.back().result().error())));
  }
}

void WantEvidence(const JobEvidence& dossier, const GateContext& charge, const v1::Job& failure,
                  const Tally& change, const v1::Finding& finding, Judgement& judgement) {
  const bool known = !dossier.trunk.empty() && dossier.trunk.front().commits_back == 0;
  const std::vector<v1::Job> tries = ProbesOf(dossier, Question::kAtMergeBase);
  if (!known) {
    Want(dossier, charge, failure, Question::kAtMergeBase, 1, judgement);
    if (tries.empty() && !judgement.wanted.empty()) return;
  } else if (change.passed > 0 && finding.outcome() == v1::GATE_OUTCOME_BLOCKED) {
    // One pass does not show that the trunk is free of a failure that comes and goes.
    Want(dossier, charge, failure, Question::kAtMergeBase, kRunsToShowAFlake, judgement);
  }
  if (finding.finding_class() == v1::FINDING_CLASS_FLAKY && change.passed == 0) {
    Want(dossier, charge, failure, Question::kAgain, kRunsToShowAFlake - 1, judgement);
  }
}

Judgement JudgeOne(const JobEvidence& dossier, const GateContext& charge, const v1::Job& failure) {
  Judgement judgement;
  const v1::Error& error = failure.result().error();
  v1::Finding& finding = judgement.findings.emplace_back(
      FindingOn(failure, v1::FINDING_CLASS_UNDETERMINED, Describe(error)));
  *finding.mutable_error() = error;
  const auto& expectations = charge.terms.expectations();
  const Tally change = TallyOfChange(dossier, failure);
  if (const v1::Expectation* expected = ExpectedFailure(expectations, failure)) {
    Classify(finding, v1::FINDING_CLASS_EXPECTED_FAILURE,
             absl::StrCat(expected->file(), ":", expected->line(), " expects it",
                          expected->reason().empty() ? "." : ": ", expected->reason()));
  } else if (!ExcuseIfUnstable(charge, failure, finding) &&
             !ExcuseIfWorkersFault(dossier, failure, finding)) {
    if (const auto deviation = DeviationIn(expectations, failure, "fails")) {
      *finding.mutable_deviation() = *deviation;
    }
    if (dossier.trunk.empty()) {
      RuleWithoutTrunk(dossier, charge, failure, finding);
    } else {
      RuleByTrunk(dossier, failure, change, finding);
    }
    WantEvidence(dossier, charge, failure, change, finding, judgement);
  }
  if (change.total() > 1) {
    finding.add_evidence(absl::StrCat("At this commit it failed so in ", change.same, " of ",
                                      Counted(change.total(), "run"), "."));
  }
  if (finding.finding_class() == v1::FINDING_CLASS_FLAKY && change.passed == 0) {
    finding.add_evidence("It has not yet passed at this commit; a rerun would show that it can.");
  }
  // Whoever is to blame, such a job has not run.
  const bool unrun = error.kind() == v1::ERROR_KIND_BUILD ||
                     (error.kind() == v1::ERROR_KIND_NOT_FOUND &&
                      finding.finding_class() == v1::FINDING_CLASS_BROKEN_TRUNK);
  if (unrun && change.passed == 0 && finding.outcome() == v1::GATE_OUTCOME_PASSED) {
    finding.set_outcome(v1::GATE_OUTCOME_INCOMPLETE);
  }
  return judgement;
}

}  // namespace

std::string WhyNoEvidence(const JobEvidence& dossier, const GateContext& charge) {
  const std::string& base = charge.terms.merge_base();
  if (base.empty()) return "The merge base is not known: name it with --merge-base.";
  const std::string lacking = absl::StrCat("This job has no result at the merge base ",
                                           ShortCommit(base), " or at any known ancestor, and ");
  if (dossier.imported) return lacking + "an imported result cannot be run there.";
  if (BatchHasChanged(dossier, charge)) return lacking + "its own files or settings have changed.";
  const std::vector<v1::Job> tries = ProbesOf(dossier, Question::kAtMergeBase);
  if (tries.empty()) {
    return lacking + "it was not run there: that takes --provision, for the batch as well.";
  }
  const v1::Job& last = tries.back();
  return absl::StrCat(lacking, "job ", last.id(), ", which was to run it there, ",
                      last.result().has_error() ? "gave " + Describe(last.result().error())
                                                : "is " + Word(last.status()),
                      ".");
}

void JudgeFailures(const JobEvidence& dossier, const GateContext& charge, Judgement& judgement) {
  // Attempts may have failed in several ways, and the least excusable stands for the job.
  std::optional<Judgement> worst;
  const v1::Job* run = nullptr;
  const auto weight = [](const Judgement& one) {
    return std::pair(one.findings[0].outcome(), !one.wanted.empty());
  };
  for (const Trial& trial : dossier.trials) {
    if (!IsOwnFailure(trial.job)) continue;
    Judgement one = JudgeOne(dossier, charge, trial.job);
    if (worst && weight(one) < weight(*worst)) continue;
    worst = std::move(one);
    run = &trial.job;
  }
  judgement = *std::move(worst);
  if (judgement.findings[0].finding_class() == v1::FINDING_CLASS_EXPECTED_FAILURE) {
    JudgeCounts(dossier, charge, *run, judgement);
  }
}

}  // namespace tandem::gate
