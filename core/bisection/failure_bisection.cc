// Bisects a wrong answer or a crash. The failure may be intermittent, so each commit is rerun until
// the odds that it has the bug are clearly high or clearly low.

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/commit_selector.h"
#include "core/bisection/steps.h"
#include "core/bisection/summary.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

// The assumed share of runs in which a commit without the bug fails in the same way.
constexpr double kStrayFailureRate = 0.02;
// The odds needed to halve the range, to believe that an end has the bug, and to name a culprit.
constexpr double kOddsToNarrow = 10;
constexpr double kOddsToReproduce = 100;
constexpr double kOddsToConclude = 1000;
// Noise cannot hide a failure, so a short and imprecise timing is enough.
constexpr double kPrecision = 0.05;
// A failure is dismissed as chance at these odds, which one failure in ten runs gives.
constexpr double kOddsToDismiss = 0.3;

struct Tally {
  uint32_t failures = 0;
  uint32_t passes = 0;

  uint32_t runs() const { return failures + passes; }
};

// Returns the log probability of a sequence of runs at commits that have the bug. The prior is that
// half of all bugs always show, and that the others show at a uniformly distributed rate.
double LogLikelihood(const Tally& tally) {
  double at_some_rate = -std::log(tally.runs() + 1.0);
  for (uint32_t i = 1; i <= tally.passes; ++i) {
    at_some_rate += std::log(static_cast<double>(i) / (tally.failures + i));
  }
  return std::log(0.5) + (tally.passes > 0 ? at_some_rate : std::log1p(std::exp(at_some_rate)));
}

// Returns the odds that a commit with the runs `own` has the bug, given the runs of bad commits.
double OddsOfBug(const Tally& own, const Tally& known_bad) {
  const double with_bug =
      LogLikelihood({own.failures + known_bad.failures, own.passes + known_bad.passes}) -
      LogLikelihood(known_bad);
  return std::exp(with_bug - own.failures * std::log(kStrayFailureRate) -
                  own.passes * std::log1p(-kStrayFailureRate));
}

// Returns the text that tells one failure from another: the error's kind, and for an exception its
// first line without numbers, addresses and paths. Returns "" for a step that did not fail.
std::string SignatureOf(const v1::BisectionStep& step) {
  if (SymptomOf(step.outcome()) == v1::SYMPTOM_UNSPECIFIED) return "";
  std::string signature = Word(step.error().kind());
  if (step.error().kind() != v1::ERROR_KIND_EXCEPTION) return signature;
  const std::string_view message = step.error().message();
  for (const std::string_view word : absl::StrSplit(message.substr(0, message.find('\n')), ' ')) {
    if (word.find_first_of("0123456789/") == std::string_view::npos) {
      absl::StrAppend(&signature, " ", word);
    }
  }
  return signature;
}

// Returns a step with the bad commit's most common failure of the requested kind, or null.
const v1::BisectionStep* FindTypicalFailure(const BisectedJob& job) {
  const v1::Symptom wanted = job.plan->symptom();
  std::map<std::string, int> counts;
  const v1::BisectionStep* typical = nullptr;
  int max_count = 0;
  for (const v1::BisectionStep* step : job.steps) {
    const v1::Symptom symptom = SymptomOf(step->outcome());
    if (step->head_position() != job.bad_commit() || step->base_failed() ||
        symptom == v1::SYMPTOM_UNSPECIFIED ||
        (wanted != v1::SYMPTOM_UNSPECIFIED && symptom != wanted)) {
      continue;
    }
    if (const int count = ++counts[SignatureOf(*step)]; count > max_count) {
      max_count = count;
      typical = step;
    }
  }
  return typical;
}

// Replays the stages in order. A stage returns true if it is complete, and false if it has
// requested a probe or ended the bisection.
class FailureBisection {
 public:
  explicit FailureBisection(const BisectedJob& job)
      : job_(job),
        typical_failure_(FindTypicalFailure(job)),
        signature_(typical_failure_ != nullptr ? SignatureOf(*typical_failure_) : ""),
        symptom_(typical_failure_ != nullptr ? SymptomOf(typical_failure_->outcome())
                                             : job.plan->symptom()),
        commits_(job, std::bind_front(&FailureBisection::IsInformative, this)) {
    progress_.symptom = symptom_;
    progress_.first_bad = job.bad_commit();
  }

  Progress Run(uint32_t tries) && {
    if (!commits_.EndIfAnEndIsUnusable(progress_) && Reproduce(tries) && CheckGoodCommit() &&
        Narrow() && Confirm()) {
      commits_.Conclude(progress_);
    }
    if (progress_.running() && job_.IsOutOfRuns()) WidenToSurelyGoodCommit();
    DescribeFailure();
    return std::move(progress_);
  }

 private:
  bool Fails(const v1::BisectionStep& step) const {
    return typical_failure_ != nullptr && SignatureOf(step) == signature_;
  }

  // A wrong answer shows that the job did not crash. Any other failure may hide the one sought.
  bool Passes(const v1::BisectionStep& step) const {
    return step.outcome() == v1::STEP_OUTCOME_OK ||
           (step.outcome() == v1::STEP_OUTCOME_WRONG && symptom_ == v1::SYMPTOM_CRASH);
  }

  bool IsInformative(const v1::BisectionStep& step) const { return Fails(step) || Passes(step); }

  // Counts the runs of the commits from `first` to `last`, inclusive.
  Tally Count(uint32_t first, uint32_t last, bool only_confirming = false) const {
    Tally tally;
    for (const v1::BisectionStep* step : job_.steps) {
      const uint32_t commit = step->base_failed() ? step->base_position() : step->head_position();
      if (commit < first || commit > last) continue;
      if (only_confirming && step->role() != v1::STEP_ROLE_CONFIRM) continue;
      if (Fails(*step)) ++tally.failures;
      if (Passes(*step)) ++tally.passes;
    }
    return tally;
  }

  double OddsOf(uint32_t commit, uint32_t first_known_bad) const {
    return OddsOfBug(Count(commit, commit), Count(first_known_bad, job_.bad_commit()));
  }

  bool RequestProbe(v1::StepRole role, uint32_t commit) {
    progress_.probes.push_back({role, job_.index, job_.unpaired ? std::nullopt : std::optional(0U),
                                commit, symptom_, kPrecision});
    return false;
  }

  bool Reproduce(uint32_t tries) {
    const Tally bad = Count(job_.bad_commit(), job_.bad_commit());
    const double odds = OddsOfBug(bad, {});
    if (odds >= kOddsToReproduce) return true;
    // A failure that the user asked for needs more passes before it is dismissed as chance.
    const bool requested = job_.plan->symptom() != v1::SYMPTOM_UNSPECIFIED;
    const double min_odds = requested ? 1 / kOddsToNarrow : kOddsToDismiss;
    const bool undecided = bad.failures == 0 ? bad.runs() < tries : odds > min_odds;
    if (undecided) return RequestProbe(v1::STEP_ROLE_REPRODUCE, job_.bad_commit());
    progress_.state = v1::BISECTION_STATE_NOT_REPRODUCED;
    progress_.reason =
        absl::StrCat("the bad commit passed ", bad.passes, " of ", Counted(bad.runs(), "run"));
    return false;
  }

  bool CheckGoodCommit() {
    // The good commit is the baseline of every paired run, so it counts as good until it fails.
    if (job_.unpaired || Count(0, 0).failures > 0) {
      const double odds = OddsOf(0, job_.bad_commit());
      if (odds >= kOddsToReproduce) {
        progress_.state = v1::BISECTION_STATE_INCONCLUSIVE;
        progress_.reason = absl::StrCat("the good commit fails too, with ",
                                        FormatError(typical_failure_->error()));
        return false;
      }
      if (odds > 1 / kOddsToNarrow) return RequestProbe(v1::STEP_ROLE_REPRODUCE, 0);
    }
    progress_.reproduced = true;
    return true;
  }

  bool Narrow() {
    while (const auto middle = commits_.PickBetween(progress_.last_good, progress_.first_bad)) {
      const double odds = OddsOf(*middle, progress_.first_bad);
      if (odds > 1 / kOddsToNarrow && odds < kOddsToNarrow)
        return RequestProbe(v1::STEP_ROLE_NARROW, *middle);
      if (odds > 1) {
        progress_.first_bad = *middle;
      } else {
        progress_.last_good = *middle;
      }
    }
    return true;
  }

  bool IsSurelyGood(uint32_t commit) const {
    return OddsOf(commit, progress_.first_bad) <= 1 / kOddsToConclude;
  }

  // Reruns the suspect and the last good commit. A contrary result makes Narrow take another path.
  bool Confirm() {
    const uint32_t suspect = progress_.first_bad;
    if (Count(suspect, suspect, /*only_confirming=*/true).failures == 0 ||
        OddsOf(suspect, suspect + 1) < kOddsToConclude) {
      return RequestProbe(v1::STEP_ROLE_CONFIRM, suspect);
    }
    const uint32_t parent = progress_.last_good;
    if (Count(parent, parent, /*only_confirming=*/true).passes == 0 || !IsSurelyGood(parent)) {
      return RequestProbe(v1::STEP_ROLE_CONFIRM, parent);
    }
    return true;
  }

  // Moves `last_good` back, because a few lucky passes are too weak to bound the reported range.
  void WidenToSurelyGoodCommit() {
    while (progress_.last_good > 0 && !IsSurelyGood(progress_.last_good)) --progress_.last_good;
  }

  void DescribeFailure() {
    const Tally tally = Count(progress_.first_bad, progress_.first_bad);
    progress_.failures = tally.failures;
    progress_.runs = tally.runs();
    for (const v1::BisectionStep* step : job_.steps) {
      if (step->head_position() == progress_.first_bad && !step->base_failed() && Fails(*step)) {
        progress_.error = step->error();
      }
    }
  }

  const BisectedJob& job_;
  const v1::BisectionStep* const typical_failure_;
  const std::string signature_;
  const v1::Symptom symptom_;
  const CommitSelector commits_;
  Progress progress_;
};

}  // namespace

Progress BisectFailure(const BisectedJob& job, uint32_t tries) {
  return FailureBisection(job).Run(tries);
}

}  // namespace tandem::bisection
