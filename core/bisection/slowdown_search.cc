#include "core/bisection/slowdown_search.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/batch/matrix.h"

namespace tandem::bisection {
namespace {

// No conclusion rests on one run.
constexpr int kMinRuns = 2;
constexpr int kMaxRunsOfStep = 3;
// Two runs give too wide an interval.
constexpr int kMinRunsOfEffect = 3;
constexpr int kMaxRunsOfConclusion = 8;
constexpr double kLoosestPrecision = 0.05;
// The shares of a slowdown that pass for all of it: in a culprit, and in a range.
constexpr double kMost = 0.75;
constexpr double kNearlyAll = 0.9;

// In standard errors.
constexpr double kContradiction = 3;

bool IsTimed(const v1::BisectionStep& step) { return step.has_slowdown_percent(); }

// It is at least `least`, and its 95% interval excludes zero.
bool Reaches(const Slowdown& slowdown, double least) {
  return slowdown.value >= least && slowdown.value > slowdown.Margin();
}

// This only steers the search, so it takes the error at face value.
bool StaysBelow(const Slowdown& slowdown, double limit) {
  return slowdown.value + 2 * slowdown.error < limit;
}

// There are just two runs, and they contradict each other.
bool IsDisputed(const std::vector<Slowdown>& runs) {
  return runs.size() == 2 && std::abs(runs[0].value - runs[1].value) >
                                 kContradiction * std::hypot(runs[0].error, runs[1].error);
}

// What the runs of two commits say together.
struct Measured {
  Slowdown slowdown;
  bool disputed = false;
};

// Two commits, and how much slower than the good one each is.
struct Bracket {
  uint32_t low = 0;
  uint32_t high = 0;
  double low_level = 0;
  double high_level = 0;

  double rise() const { return high_level - low_level; }
};

// Each stage returns whether it is settled. If not, it has asked for a run or ended the search.
class SlowdownSearch {
 public:
  explicit SlowdownSearch(const Subject& subject)
      : subject_(subject),
        runs_(subject, IsTimed),
        threshold_(std::log1p(subject.plan->threshold())),
        precision_(std::min(WithFollowUpBudget(subject.plan->jobs(subject.job)).precision(),
                            threshold_ / 2)) {
    decision_.symptom = subject.plan->symptom();
    decision_.first_bad = subject.last();
  }

  Decision Decide() && {
    if (runs_.GiveUpOnEnds(decision_) || !Reproduce()) return std::move(decision_);
    if (subject_.plan->only_ends()) {
      decision_.state = v1::BISECTION_STATE_RANGE;
      decision_.reason = "only the two ends were run";
    } else if (Narrow() && Confirm() && CompareWithTotal()) {
      runs_.Conclude(decision_);
    }
    return std::move(decision_);
  }

 private:
  Measured Pool(uint32_t base, uint32_t head, bool confirming) const {
    std::vector<Slowdown> runs;
    for (const v1::BisectionStep* step : subject_.steps) {
      if (IsTimed(*step) && step->base_position() == base && step->head_position() == head &&
          (step->role() == v1::STEP_ROLE_CONFIRM) == confirming) {
        runs.push_back(Slowdown::OfPercent(step->slowdown_percent()));
      }
    }
    return {Slowdown::Pool(runs), IsDisputed(runs)};
  }

  Measured LevelOf(uint32_t commit) const { return Pool(0, commit, /*confirming=*/false); }

  int RunsOf(uint32_t commit) const { return LevelOf(commit).slowdown.runs; }

  bool Ask(v1::StepRole role, uint32_t base, uint32_t head, double precision) {
    decision_.probes.push_back({role, subject_.job, base, head, decision_.symptom, precision});
    return false;
  }

  bool AskForLevel(uint32_t commit) {
    if (commit == subject_.last()) return Ask(v1::STEP_ROLE_REPRODUCE, 0, commit, precision_);
    // A large step needs no fine measure, unless the first run left doubt.
    const double enough =
        RunsOf(commit) > 0 ? 0 : std::min(path_.back().rise() / 4, kLoosestPrecision);
    return Ask(v1::STEP_ROLE_NARROW, 0, commit, std::max(enough, precision_));
  }

  bool Reproduce() {
    const auto [total, disputed] = LevelOf(subject_.last());
    decision_.total = total;
    if (total.runs == 0 || disputed) return AskForLevel(subject_.last());
    if (Reaches(total, threshold_)) {
      decision_.reproduced = true;
      decision_.symptom = v1::SYMPTOM_SLOWDOWN;
      return true;
    }
    if (total.runs < (StaysBelow(total, threshold_) ? kMinRuns : kMaxRunsOfConclusion)) {
      return AskForLevel(subject_.last());
    }
    const bool absent = StaysBelow(total, 2 * threshold_);
    decision_.state =
        absent ? v1::BISECTION_STATE_NOT_REPRODUCED : v1::BISECTION_STATE_INCONCLUSIVE;
    decision_.reason = absl::StrFormat(
        "against the good commit, the bad one is %s, which is %s the threshold of %.3g%%",
        FormatSlowdown(total.InPercent()), absent ? "short of" : "too noisy to hold against",
        100 * subject_.plan->threshold());
    return false;
  }

  bool Narrow() {
    path_ = {{0, subject_.last(), 0, decision_.total.value}};
    // Commits within the bracket that are far slower than its high end. What slowed them may have
    // been reverted, so the search looks on both sides of them first.
    std::set<uint32_t> hump;
    while (true) {
      Bracket next = path_.back();
      decision_.last_good = next.low;
      decision_.first_bad = next.high;
      if (next.rise() < threshold_ / 2) return EndAsSpread();
      auto middle = runs_.Between(hump.empty() ? next.low : *hump.rbegin(), next.high);
      if (!middle && hump.empty()) return true;
      if (!middle) middle = runs_.Between(next.low, *hump.begin());
      if (!middle) {
        path_.push_back(
            {next.low, *hump.begin(), next.low_level, LevelOf(*hump.begin()).slowdown.value});
        hump.clear();
        continue;
      }
      const auto [level, disputed] = LevelOf(*middle);
      const double above_half = level.value - (next.low_level + next.rise() / 2);
      const bool unclear = std::abs(above_half) <= 2 * level.error;
      if (level.runs == 0 || disputed || (unclear && level.runs < kMaxRunsOfStep)) {
        return AskForLevel(*middle);
      }
      if (level.value - 2 * level.error > next.low_level + next.rise() / kMost) {
        hump.insert(*middle);
        continue;
      }
      // So that a wild run misleads this step alone.
      const double within = std::clamp(level.value, next.low_level, next.high_level);
      (above_half > 0 ? next.high : next.low) = *middle;
      (above_half > 0 ? next.high_level : next.low_level) = within;
      path_.push_back(next);
      std::erase_if(hump, [&](uint32_t commit) { return commit < next.low || commit > next.high; });
    }
  }

  bool Confirm() {
    const Bracket suspect = path_.back();
    const Slowdown effect = Pool(suspect.low, suspect.high, /*confirming=*/true).slowdown;
    const auto ask = [&] {
      return Ask(v1::STEP_ROLE_CONFIRM, suspect.low, suspect.high, precision_);
    };
    for (int run = effect.runs; run < kMinRunsOfEffect; ++run) ask();
    if (effect.runs < kMinRunsOfEffect) return false;
    if (Reaches(effect, threshold_ / 2)) {
      decision_.effect = effect;
      return true;
    }
    if (!StaysBelow(effect, suspect.rise() / 2) && effect.runs < kMaxRunsOfConclusion) {
      return ask();
    }
    // The two commits are equally fast, so the search misjudged one of them. They are measured in
    // turns until the search takes another path.
    const bool low_is_next = suspect.low != 0 && RunsOf(suspect.low) < RunsOf(suspect.high);
    const uint32_t next = low_is_next ? suspect.low : suspect.high;
    return RunsOf(next) < kMaxRunsOfConclusion ? AskForLevel(next) : EndAsSpread();
  }

  bool CompareWithTotal() {
    const Slowdown& effect = decision_.effect;
    const Slowdown& total = decision_.total;
    const bool apart =
        std::abs(total.value - effect.value) > 2 * std::hypot(total.error, effect.error);
    const bool part = effect.value < kMost * total.value;
    if (!apart || !(part || total.value < kMost * effect.value)) return true;
    if (total.runs < kMinRuns) return AskForLevel(subject_.last());
    decision_.notes.push_back(absl::StrCat(
        part ? "That explains only part of the change" : "Other commits won some of that back",
        ". Against the good commit, the bad one is ", FormatSlowdown(total.InPercent()),
        part ? ". For the rest, search before the culprit and after it" : ""));
    return true;
  }

  bool EndAsSpread() {
    if (decision_.total.runs < kMinRuns) return AskForLevel(subject_.last());
    Bracket narrowest = path_.front();
    for (const Bracket& bracket : path_) {
      if (bracket.rise() >= kNearlyAll * decision_.total.value && bracket.high > bracket.low + 1) {
        narrowest = bracket;
      }
    }
    decision_.last_good = narrowest.low;
    decision_.first_bad = narrowest.high;
    const bool several = subject_.last() > 1;
    decision_.state = several ? v1::BISECTION_STATE_RANGE : v1::BISECTION_STATE_INCONCLUSIVE;
    decision_.reason = several ? "no one commit stands out" : "the runs contradict each other";
    return false;
  }

  const Subject& subject_;
  const Runs runs_;
  const double threshold_;
  const double precision_;
  // From the whole range to the narrowest so far.
  std::vector<Bracket> path_;
  Decision decision_;
};

}  // namespace

Decision SearchForSlowdown(const Subject& subject) { return SlowdownSearch(subject).Decide(); }

}  // namespace tandem::bisection
