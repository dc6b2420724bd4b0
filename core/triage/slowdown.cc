#include "core/triage/slowdown.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/history/figures.h"
#include "core/method.h"
#include "core/statistics.h"
#include "core/text.h"
#include "core/triage/likeness.h"
#include "core/triage/rulings.h"
#include "core/vocabulary.h"

namespace tandem::triage {
namespace {

constexpr double kDefaultThreshold = 0.02;
// The chance that noise alone blocks a change, over all of its timings.
constexpr double kFalseBlockRate = 0.01;
constexpr double kNormal95 = 1.96;
constexpr double kOneSidedNormal95 = 1.645;
// After the first paired run, which can only clear.
constexpr size_t kFewestReplicates = 3;
constexpr size_t kMostReplicates = 5;
// Latencies of separate runs scatter this much on a shared machine, until the trunk shows better.
// Even then, a machine has worse days than a few commits show.
constexpr double kAssumedLatencyScatter = 0.25;
constexpr double kLeastLatencyScatter = 0.1;
// However noisy latencies are, this much is worth a paired run.
constexpr double kLatencyWorthALook = 0.05;
constexpr size_t kCommitsToShowScatter = 8;

// The logarithm of how much longer a call takes.
struct Loss {
  double value = 0;
  double variance = 0;

  double Less(double deviations) const { return value - deviations * std::sqrt(variance); }
};

bool IsTimed(const v1::Job& run) {
  const v1::Result& result = run.result();
  return run.status() == v1::JOB_STATUS_OK && result.speedup().low() > 0 &&
         result.speedup().high() >= result.speedup().low() &&
         result.accuracy().verdict() != v1::VERDICT_UNVERIFIABLE;
}

// Against their own baselines.
Loss MeanLoss(const std::vector<v1::Job>& runs) {
  const auto count = static_cast<double>(runs.size());
  Loss loss;
  for (const v1::Job& run : runs) {
    const v1::Estimate& speedup = run.result().speedup();
    loss.value -= std::log(speedup.value()) / count;
    loss.variance +=
        std::pow(std::log(speedup.high() / speedup.low()) / (2 * kNormal95 * count), 2);
  }
  return loss;
}

Loss WithScatterBetween(const std::vector<v1::Job>& runs) {
  std::vector<double> losses;
  losses.reserve(runs.size());
  for (const v1::Job& run : runs) losses.push_back(-std::log(run.result().speedup().value()));
  Loss loss = MeanLoss(runs);
  loss.variance = std::max(loss.variance, Variance(losses) / static_cast<double>(runs.size()));
  return loss;
}

double MeanLogLatency(const std::vector<v1::Job>& runs) {
  std::vector<double> latencies;
  latencies.reserve(runs.size());
  for (const v1::Job& run : runs) latencies.push_back(run.result().latency_ms().median());
  latencies = Logarithms(latencies);
  return latencies.empty() ? NAN : Mean(latencies);
}

std::vector<TrunkCommit> TimedAlike(std::vector<TrunkCommit> trunk, const v1::Job& run) {
  for (TrunkCommit& commit : trunk) {
    std::erase_if(commit.runs, [&](const v1::Job& other) {
      return !IsTimed(other) || !SameBaseline(run.spec(), other.spec()) ||
             Method::Of(other) != Method::Of(run) ||
             other.result().batch_size() != run.result().batch_size();
    });
  }
  std::erase_if(trunk, [](const TrunkCommit& commit) { return commit.runs.empty(); });
  return trunk;
}

// Of the difference between one measured commit and the next.
std::optional<double> ScatterOn(const std::vector<TrunkCommit>& trunk,
                                double (*figure)(const std::vector<v1::Job>&)) {
  std::vector<double> steps;
  for (size_t i = 1; i < trunk.size(); ++i) {
    const double step = figure(trunk[i].runs) - figure(trunk[i - 1].runs);
    if (std::isfinite(step)) steps.push_back(step);
  }
  if (steps.size() + 1 < kCommitsToShowScatter) return std::nullopt;
  // A spread from so few is itself uncertain, which matters most in the tail.
  const auto degrees = static_cast<double>(steps.size()) / 2;
  return RobustDeviation(steps) * StudentT(0.99, degrees) / StudentT(0.99, 1000);
}

v1::Estimate Percent(const Loss& loss) {
  v1::Estimate percent;
  percent.set_value(100 * std::expm1(loss.value));
  percent.set_low(100 * std::expm1(loss.Less(kNormal95)));
  percent.set_high(100 * std::expm1(loss.Less(-kNormal95)));
  return percent;
}

class SpeedJudge {
 public:
  SpeedJudge(const Dossier& dossier, const Charge& charge, const v1::Job& run)
      : dossier_(dossier),
        charge_(charge),
        run_(run),
        threshold_(std::log1p(charge.terms.has_threshold() ? charge.terms.threshold()
                                                           : kDefaultThreshold)),
        sure_(StudentT(1 - 2 * kFalseBlockRate / std::max(charge.timings, 1), 1000)) {}

  Slowdown Judge(bool suspected) && {
    const std::vector<TrunkCommit> trunk = TimedAlike(dossier_.trunk, run_);
    if (!trunk.empty()) {
      CompareWith(trunk);
    } else if (IsHeadToHead(run_.spec())) {
      Weigh(MeanLoss({run_}), true, "Timed in turns with the baseline's build");
      // A loss to some older commit may be the trunk's, which only the merge base can tell.
      const std::string& baseline = run_.spec().baseline().commit();
      const std::string& base = charge_.terms.merge_base();
      if (baseline.empty() || base.empty() || baseline == base)
        verdict_.question = Question::kAgain;
    }
    if (trunk.empty() && !IsHeadToHead(run_.spec())) {
      verdict_.lacks_comparable_run = std::ranges::any_of(dossier_.trunk, [&](const auto& commit) {
        return std::ranges::any_of(commit.runs, [&](const v1::Job& other) {
          return IsTimed(other) && Method::Of(other) != Method::Of(run_);
        });
      });
    }
    if (suspected || verdict_.verdict != Slowdown::Verdict::kNoSign) worth_a_look_ = true;
    if (worth_a_look_) HearPairedRuns();
    return std::move(verdict_);
  }

 private:
  void CompareWith(const std::vector<TrunkCommit>& trunk) {
    const TrunkCommit& nearest = trunk.front();
    verdict_.compared_with = TrunkCommit{nearest.id, nearest.commits_back};
    const Loss own = MeanLoss({run_});
    const Loss theirs = MeanLoss(nearest.runs);
    const double scatter =
        ScatterOn(trunk, [](const auto& runs) { return MeanLoss(runs).value; }).value_or(0);
    const Loss by_speedup{own.value - theirs.value,
                          std::max(own.variance + theirs.variance, scatter * scatter)};
    const double latency_scatter = std::max(
        ScatterOn(trunk, MeanLogLatency).value_or(kAssumedLatencyScatter), kLeastLatencyScatter);
    const Loss by_latency{MeanLogLatency({run_}) - MeanLogLatency(nearest.runs),
                          latency_scatter * latency_scatter};
    // A speedup also falls when the baseline gets faster, and stays when both sides get slower.
    const bool baseline_moved = by_latency.value < by_speedup.value / 2;
    Weigh(by_speedup, !baseline_moved, "Judged by its speedup at " + PlaceOf(nearest));
    Weigh(by_latency, !HasWarning(run_.result(), "shared_device"),
          "Judged by its latency at " + PlaceOf(nearest));
    worth_a_look_ = by_latency.value > std::max(threshold_, kLatencyWorthALook);
    if (verdict_.verdict == Slowdown::Verdict::kNoSign && worth_a_look_) {
      suspected_loss_ = by_latency.value;
    }
  }

  void Weigh(const Loss& loss, bool may_prove, const std::string& basis) {
    Slowdown::Verdict verdict = Slowdown::Verdict::kNoSign;
    if (loss.value > threshold_ && loss.Less(kOneSidedNormal95) > 0) {
      verdict = may_prove && loss.Less(sure_) > threshold_ ? Slowdown::Verdict::kProven
                                                           : Slowdown::Verdict::kSuspected;
    }
    if (verdict <= verdict_.verdict) return;
    verdict_.verdict = verdict;
    verdict_.percent = Percent(loss);
    verdict_.evidence = absl::StrCat(basis, ", a call's time is ", InWords(verdict_.percent),
                                     ". No paired rerun could be had.");
    suspected_loss_ = loss.value;
  }

  // The first paired run uses the fork servers that raised the suspicion, whose layout of memory
  // may be all that is slow. Only its replicates, on fresh ones, can prove anything.
  void HearPairedRuns() {
    std::vector<v1::Job> runs = ProbesOf(dossier_, verdict_.question);
    const size_t tries = runs.size();
    verdict_.paired_runs_wanted = std::max<size_t>(tries, 1);
    std::erase_if(runs, [](const v1::Job& run) { return !IsTimed(run); });
    if (runs.empty()) return;
    const bool all_answered = runs.size() == tries;
    if (runs.size() > 1) runs.erase(runs.begin());
    const Loss loss = WithScatterBetween(runs);
    const bool slower = runs.size() > 1 && loss.value > threshold_ && loss.Less(sure_) > 0;
    const bool cleared = loss.value <= threshold_ &&
                         loss.Less(-kNormal95) < std::max(2 * threshold_, suspected_loss_);
    if (!slower && !cleared && all_answered) {
      verdict_.paired_runs_wanted = 1 + (tries == 1 ? kFewestReplicates : kMostReplicates);
    }
    // Should no more be had, one run that agrees must not weaken what was sure without it.
    const bool stands = runs.size() == 1 && verdict_.verdict == Slowdown::Verdict::kProven;
    if (loss.value <= threshold_) {
      verdict_.verdict = Slowdown::Verdict::kCleared;
    } else {
      verdict_.verdict =
          slower || stands ? Slowdown::Verdict::kProven : Slowdown::Verdict::kSuspected;
    }
    verdict_.percent = Percent(loss);
    verdict_.compared_with.reset();
    if (verdict_.question == Question::kHeadToHead)
      verdict_.compared_with = {charge_.terms.merge_base()};
    verdict_.evidence = absl::StrCat(
        "In ", Counted(runs.size(), "paired rerun"), " against ",
        verdict_.compared_with ? PlaceOf(*verdict_.compared_with) : "the baseline's build",
        " (job ", runs.back().id(), "), a call's time is ", InWords(verdict_.percent), ".");
  }

  const Dossier& dossier_;
  const Charge& charge_;
  const v1::Job& run_;
  const double threshold_;
  // In standard deviations.
  const double sure_;
  Slowdown verdict_;
  double suspected_loss_ = 0;
  bool worth_a_look_ = false;
};

}  // namespace

Slowdown JudgeSpeed(const Dossier& dossier, const Charge& charge, const v1::Job& run,
                    bool suspected) {
  return IsTimed(run) ? SpeedJudge(dossier, charge, run).Judge(suspected) : Slowdown();
}

std::string InWords(const v1::Estimate& percent) {
  return absl::StrFormat("%+.1f%% (%+.1f%% to %+.1f%%)", percent.value(), percent.low(),
                         percent.high());
}

}  // namespace tandem::triage
