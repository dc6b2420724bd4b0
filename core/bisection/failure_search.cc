#include "core/bisection/failure_search.h"

#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/steps.h"
#include "core/bisection/wording.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

// How often a sound commit is taken to fail in the same way.
constexpr double kStrayRate = 0.02;
// The odds at which a step is decided, the ends are believed, and a conclusion is drawn.
constexpr double kStepOdds = 10;
constexpr double kEndOdds = 100;
constexpr double kConclusionOdds = 1000;
// A failure does not hide in noise, so one short pair of processes will do.
constexpr double kPrecision = 0.05;
// Those of one failure in ten runs.
constexpr double kFaintOdds = 0.3;

struct Tally {
  uint32_t failures = 0;
  uint32_t passes = 0;

  uint32_t runs() const { return failures + passes; }
};

// The logarithm of a sequence's chance, if half of all bugs always show and the rest at any rate.
double LogChance(const Tally& tally) {
  double at_some_rate = -std::log(tally.runs() + 1.0);
  for (uint32_t i = 1; i <= tally.passes; ++i) {
    at_some_rate += std::log(static_cast<double>(i) / (tally.failures + i));
  }
  return std::log(0.5) + (tally.passes > 0 ? at_some_rate : std::log1p(std::exp(at_some_rate)));
}

// That a commit with these runs has the bug, given the runs of those that are known to.
double Odds(const Tally& own, const Tally& known) {
  const double with =
      LogChance({own.failures + known.failures, own.passes + known.passes}) - LogChance(known);
  return std::exp(with - own.failures * std::log(kStrayRate) -
                  own.passes * std::log1p(-kStrayRate));
}

// What tells one failure from another: its kind, and an exception's first line without the numbers,
// addresses and paths. Empty for no failure.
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

// A step with the bad commit's commonest failure, of the kind that was asked for. May be null.
const v1::BisectionStep* ExampleOf(const Subject& subject) {
  const v1::Symptom wanted = subject.plan->symptom();
  std::map<std::string, int> counts;
  const v1::BisectionStep* example = nullptr;
  int most = 0;
  for (const v1::BisectionStep* step : subject.steps) {
    const v1::Symptom symptom = SymptomOf(step->outcome());
    if (step->head_position() != subject.last() || step->base_failed() ||
        symptom == v1::SYMPTOM_UNSPECIFIED ||
        (wanted != v1::SYMPTOM_UNSPECIFIED && symptom != wanted)) {
      continue;
    }
    if (const int count = ++counts[SignatureOf(*step)]; count > most) {
      most = count;
      example = step;
    }
  }
  return example;
}

// Each stage returns whether it is settled. If not, it has asked for a run or ended the search.
class FailureSearch {
 public:
  explicit FailureSearch(const Subject& subject)
      : subject_(subject),
        example_(ExampleOf(subject)),
        signature_(example_ != nullptr ? SignatureOf(*example_) : ""),
        symptom_(example_ != nullptr ? SymptomOf(example_->outcome()) : subject.plan->symptom()),
        runs_(subject, std::bind_front(&FailureSearch::Answers, this)) {
    decision_.symptom = symptom_;
    decision_.first_bad = subject.last();
  }

  Decision Decide(uint32_t tries) && {
    if (!runs_.GiveUpOnEnds(decision_) && Reproduce(tries) && ClearGoodCommit() && Narrow() &&
        Confirm()) {
      runs_.Conclude(decision_);
    }
    if (decision_.running() && subject_.OutOfRuns()) RetreatToClearedCommit();
    DescribeFailure();
    return std::move(decision_);
  }

 private:
  bool Fails(const v1::BisectionStep& step) const {
    return example_ != nullptr && SignatureOf(step) == signature_;
  }

  // A wrong answer is at least no crash. Any other failure may hide the one that is sought.
  bool Passes(const v1::BisectionStep& step) const {
    return step.outcome() == v1::STEP_OUTCOME_OK ||
           (step.outcome() == v1::STEP_OUTCOME_WRONG && symptom_ == v1::SYMPTOM_CRASH);
  }

  bool Answers(const v1::BisectionStep& step) const { return Fails(step) || Passes(step); }

  // Of the commits from `first` to `last`.
  Tally Count(uint32_t first, uint32_t last, bool only_confirming = false) const {
    Tally tally;
    for (const v1::BisectionStep* step : subject_.steps) {
      const uint32_t commit = step->base_failed() ? step->base_position() : step->head_position();
      if (commit < first || commit > last) continue;
      if (only_confirming && step->role() != v1::STEP_ROLE_CONFIRM) continue;
      if (Fails(*step)) ++tally.failures;
      if (Passes(*step)) ++tally.passes;
    }
    return tally;
  }

  double OddsOf(uint32_t commit, uint32_t first_known) const {
    return Odds(Count(commit, commit), Count(first_known, subject_.last()));
  }

  bool Ask(v1::StepRole role, uint32_t commit) {
    decision_.probes.push_back({role, subject_.job,
                                subject_.alone ? std::nullopt : std::optional(0U), commit, symptom_,
                                kPrecision});
    return false;
  }

  bool Reproduce(uint32_t tries) {
    const Tally bad = Count(subject_.last(), subject_.last());
    const double odds = Odds(bad, {});
    if (odds >= kEndOdds) return true;
    // A failure that somebody has named is not so soon put down to chance.
    const bool named = subject_.plan->symptom() != v1::SYMPTOM_UNSPECIFIED;
    const bool open =
        bad.failures == 0 ? bad.runs()<tries : odds>(named ? 1 / kStepOdds : kFaintOdds);
    if (open) return Ask(v1::STEP_ROLE_REPRODUCE, subject_.last());
    decision_.state = v1::BISECTION_STATE_NOT_REPRODUCED;
    decision_.reason =
        absl::StrCat("the bad commit passed ", bad.passes, " of ", Counted(bad.runs(), "run"));
    return false;
  }

  bool ClearGoodCommit() {
    // As every pair's baseline, it is cleared until it fails.
    if (subject_.alone || Count(0, 0).failures > 0) {
      const double odds = OddsOf(0, subject_.last());
      if (odds >= kEndOdds) {
        decision_.state = v1::BISECTION_STATE_INCONCLUSIVE;
        decision_.reason =
            absl::StrCat("the good commit fails too, with ", FormatError(example_->error()));
        return false;
      }
      if (odds > 1 / kStepOdds) return Ask(v1::STEP_ROLE_REPRODUCE, 0);
    }
    decision_.reproduced = true;
    return true;
  }

  bool Narrow() {
    while (const auto middle = runs_.Between(decision_.last_good, decision_.first_bad)) {
      const double odds = OddsOf(*middle, decision_.first_bad);
      if (odds > 1 / kStepOdds && odds < kStepOdds) return Ask(v1::STEP_ROLE_NARROW, *middle);
      (odds > 1 ? decision_.first_bad : decision_.last_good) = *middle;
    }
    return true;
  }

  bool IsCleared(uint32_t commit) const {
    return OddsOf(commit, decision_.first_bad) <= 1 / kConclusionOdds;
  }

  // A run that goes the other way changes what Narrow makes of that commit.
  bool Confirm() {
    const uint32_t suspect = decision_.first_bad;
    if (Count(suspect, suspect, /*only_confirming=*/true).failures == 0 ||
        OddsOf(suspect, suspect + 1) < kConclusionOdds) {
      return Ask(v1::STEP_ROLE_CONFIRM, suspect);
    }
    const uint32_t parent = decision_.last_good;
    if (Count(parent, parent, /*only_confirming=*/true).passes == 0 || !IsCleared(parent)) {
      return Ask(v1::STEP_ROLE_CONFIRM, parent);
    }
    return true;
  }

  // A few lucky passes are no ground for a range.
  void RetreatToClearedCommit() {
    while (decision_.last_good > 0 && !IsCleared(decision_.last_good)) --decision_.last_good;
  }

  void DescribeFailure() {
    const Tally tally = Count(decision_.first_bad, decision_.first_bad);
    decision_.failures = tally.failures;
    decision_.runs = tally.runs();
    for (const v1::BisectionStep* step : subject_.steps) {
      if (step->head_position() == decision_.first_bad && !step->base_failed() && Fails(*step)) {
        decision_.error = step->error();
      }
    }
  }

  const Subject& subject_;
  const v1::BisectionStep* const example_;
  const std::string signature_;
  const v1::Symptom symptom_;
  const Runs runs_;
  Decision decision_;
};

}  // namespace

Decision SearchForFailure(const Subject& subject, uint32_t tries) {
  return FailureSearch(subject).Decide(tries);
}

}  // namespace tandem::bisection
