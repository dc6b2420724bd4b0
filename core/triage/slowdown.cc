#include "core/triage/slowdown.h"

#include <algorithm>
#include <array>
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
// A cleared timing rules out a slowdown of this much more than the threshold.
constexpr double kDefaultRuleOutAbove = 0.03;
// The chance that noise alone blocks a change, over all of its timings.
constexpr double kFalseBlockRateOfStored = 0.01;
constexpr double kFalseBlockRateOfPaired = 0.001;
constexpr double kNormal95 = 1.96;
constexpr double kOneSidedNormal95 = 1.645;
// A timing that is still open gets more paired runs, up to the next of these totals. One run cannot
// block, as it does not show the scatter between runs. Many short runs show that scatter sooner
// than a few long ones.
constexpr std::array<size_t, 7> kPairedRunTotals = {1, 3, 5, 8, 12, 20, 30};
constexpr size_t kCommitsToShowScatter = 8;

// The logarithm of how much longer a call takes.
struct Loss {
  double value = 0;
  double variance = 0;

  double Less(double deviations) const { return value - deviations * std::sqrt(variance); }
};

bool HasInterval(const v1::Job& run) {
  const v1::Estimate& speedup = run.result().speedup();
  return speedup.low() > 0 && speedup.high() >= speedup.low();
}

bool IsTimed(const v1::Job& run) {
  return run.status() == v1::JOB_STATUS_OK && HasInterval(run) &&
         run.result().accuracy().verdict() != v1::VERDICT_UNVERIFIABLE;
}

bool BaselineFailed(const v1::Job& run) {
  const v1::Error& error = run.result().error();
  return error.kind() != v1::ERROR_KIND_INFRA &&
         (error.side() == "baseline" || error.side() == "reference");
}

// Another run would end in the same way.
bool WillNeverBeTimed(const v1::Job& run) {
  return run.status() == v1::JOB_STATUS_SKIPPED || run.status() == v1::JOB_STATUS_CANCELLED ||
         run.result().error().kind() == v1::ERROR_KIND_ACCURACY ||
         run.result().error().kind() == v1::ERROR_KIND_BUILD;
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
std::optional<double> ScatterOn(const std::vector<TrunkCommit>& trunk) {
  std::vector<double> steps;
  for (size_t i = 1; i < trunk.size(); ++i) {
    const double step = MeanLoss(trunk[i].runs).value - MeanLoss(trunk[i - 1].runs).value;
    if (std::isfinite(step)) steps.push_back(step);
  }
  if (steps.size() + 1 < kCommitsToShowScatter) return std::nullopt;
  // A spread from so few is itself uncertain, which matters most in the tail.
  const auto degrees = static_cast<double>(steps.size()) / 2;
  return RobustDeviation(steps) * StudentT(0.99, degrees) / StudentT(0.99, 1000);
}

v1::Estimate Percent(const Loss& loss, double deviations) {
  v1::Estimate percent;
  percent.set_value(100 * std::expm1(loss.value));
  percent.set_low(100 * std::expm1(loss.Less(deviations)));
  percent.set_high(100 * std::expm1(loss.Less(-deviations)));
  return percent;
}

class SpeedJudge {
 public:
  SpeedJudge(const Dossier& dossier, const Charge& charge, const v1::Job& run)
      : dossier_(dossier), charge_(charge), run_(run), timings_(std::max(charge.timings, 1)) {
    const v1::GateTerms& terms = charge.terms;
    const double threshold = terms.has_threshold() ? terms.threshold() : kDefaultThreshold;
    threshold_ = std::log1p(threshold);
    rule_out_ =
        std::log1p(terms.has_rule_out() ? terms.rule_out() : threshold + kDefaultRuleOutAbove);
  }

  Slowdown Judge() && {
    const std::vector<TrunkCommit> trunk = TimedAlike(dossier_.trunk, run_);
    const bool is_paired = IsHeadToHead(run_.spec());
    // A loss to some older commit may be the trunk's, which only the merge base can tell.
    const std::string& baseline = run_.spec().baseline().commit();
    const std::string& base = charge_.terms.merge_base();
    if (is_paired && (baseline == base || (trunk.empty() && (baseline.empty() || base.empty())))) {
      verdict_.question = Question::kAgain;
    }
    if (!trunk.empty() && verdict_.question != Question::kAgain) {
      CompareWith(trunk);
    } else if (is_paired) {
      Weigh(MeanLoss({run_}), true, "Timed in turns with the baseline's build");
    } else {
      verdict_.lacks_comparable_run = std::ranges::any_of(dossier_.trunk, [&](const auto& commit) {
        return std::ranges::any_of(commit.runs, [&](const v1::Job& other) {
          return IsTimed(other) && Method::Of(other) != Method::Of(run_);
        });
      });
    }
    JudgePairedRuns();
    // The job could be paired, so a shallow clone must not pass it unmeasured.
    if (base.empty() && !is_paired && charge_.is_pull_request &&
        !run_.spec().candidate().tree().empty()) {
      verdict_.verdict = Slowdown::Verdict::kInconclusive;
      verdict_.evidence =
          "The merge base is not known. Fetch the trunk with its history, or use --merge-base.";
    }
    return std::move(verdict_);
  }

 private:
  void CompareWith(const std::vector<TrunkCommit>& trunk) {
    const TrunkCommit& nearest = trunk.front();
    verdict_.compared_with = TrunkCommit{nearest.id, nearest.commits_back};
    const Loss own = MeanLoss({run_});
    const Loss theirs = MeanLoss(nearest.runs);
    const double scatter = ScatterOn(trunk).value_or(0);
    const Loss loss{own.value - theirs.value,
                    std::max(own.variance + theirs.variance, scatter * scatter)};
    // A speedup also falls when the baseline gets faster.
    const bool baseline_moved =
        MeanLogLatency({run_}) - MeanLogLatency(nearest.runs) < loss.value / 2;
    Weigh(loss, !baseline_moved, "Judged by its speedup at " + PlaceOf(nearest));
  }

  // What holds if no paired run can be had.
  void Weigh(const Loss& loss, bool may_prove, const std::string& basis) {
    if (loss.value <= threshold_ || loss.Less(kOneSidedNormal95) <= 0) return;
    const double sure = StudentT(1 - 2 * kFalseBlockRateOfStored / timings_, 1000);
    verdict_.verdict = may_prove && loss.Less(sure) > threshold_ ? Slowdown::Verdict::kProven
                                                                 : Slowdown::Verdict::kSuspected;
    verdict_.percent = Percent(loss, kNormal95);
    verdict_.evidence = absl::StrCat(basis, ", a call's time is ", InWords(verdict_.percent),
                                     ". No paired rerun could be had.");
  }

  void JudgePairedRuns() {
    std::vector<v1::Job> tries = ProbesOf(dossier_, verdict_.question);
    const size_t probes = tries.size();
    if (verdict_.question == Question::kAgain) tries.insert(tries.begin(), run_);
    std::vector<v1::Job> runs;
    std::ranges::copy_if(tries, std::back_inserter(runs), HasInterval);
    bool is_open = tries.empty();
    if (!runs.empty()) {
      is_open = !Pool(runs);
    } else if (std::ranges::any_of(tries, BaselineFailed)) {
      verdict_.merge_base_failure = std::ranges::find_if(tries, BaselineFailed)->result().error();
    } else if (!tries.empty()) {
      NoteLackOfTiming(tries.back());
      is_open = tries.size() < kPairedRunTotals[1] && !WillNeverBeTimed(tries.back());
    }
    const auto* const total = std::ranges::upper_bound(kPairedRunTotals, tries.size());
    if (is_open && total != kPairedRunTotals.end()) {
      verdict_.paired_runs_wanted = probes + *total - tries.size();
    }
  }

  void NoteLackOfTiming(const v1::Job& run) {
    if (verdict_.verdict == Slowdown::Verdict::kProven) return;
    verdict_.verdict = Slowdown::Verdict::kInconclusive;
    verdict_.percent.Clear();
    verdict_.compared_with = {charge_.terms.merge_base()};
    verdict_.evidence = absl::StrCat(
        "Job ", run.id(), ", which was to time it against ", PlaceOf(*verdict_.compared_with),
        run.result().has_error() ? ", gave no timing: " + run.result().error().message()
                                 : ", is " + Word(run.status()),
        ".");
  }

  // Returns whether the runs decide it.
  bool Pool(const std::vector<v1::Job>& runs) {
    const Loss loss = WithScatterBetween(runs);
    const auto degrees = static_cast<double>(runs.size() - 1);
    // A single run's own interval already allows for its few pairs.
    verdict_.percent = Percent(loss, runs.size() > 1 ? StudentT(0.95, degrees) : kNormal95);
    // Each total but the first is another chance for noise to block.
    const double chance = kFalseBlockRateOfPaired / timings_ / (kPairedRunTotals.size() - 1);
    const bool slower = runs.size() > 1 && loss.value > threshold_ &&
                        loss.Less(StudentT(1 - 2 * chance, degrees)) > 0;
    const bool cleared =
        loss.value <= threshold_ && std::log1p(verdict_.percent.high() / 100) < rule_out_;
    // If no more runs can be had, one that agrees must not weaken what was sure without it.
    const bool stands = runs.size() == 1 && verdict_.verdict == Slowdown::Verdict::kProven &&
                        loss.value > threshold_;
    verdict_.verdict = cleared ? Slowdown::Verdict::kCleared : Slowdown::Verdict::kInconclusive;
    if (slower || stands) verdict_.verdict = Slowdown::Verdict::kProven;
    verdict_.compared_with.reset();
    if (verdict_.question == Question::kHeadToHead) {
      verdict_.compared_with = {charge_.terms.merge_base()};
    }
    verdict_.evidence = absl::StrCat(
        "In ", Counted(runs.size(), "paired run"), " against ",
        verdict_.compared_with ? PlaceOf(*verdict_.compared_with) : "the baseline's build",
        " (job ", runs.back().id(), "), a call's time is ", InWords(verdict_.percent), ".");
    return slower || cleared;
  }

  const Dossier& dossier_;
  const Charge& charge_;
  const v1::Job& run_;
  const double timings_;
  // As logarithms.
  double threshold_ = 0;
  double rule_out_ = 0;
  Slowdown verdict_;
};

}  // namespace

Slowdown JudgeSpeed(const Dossier& dossier, const Charge& charge, const v1::Job& run) {
  return IsTimed(run) ? SpeedJudge(dossier, charge, run).Judge() : Slowdown();
}

std::string InWords(const v1::Estimate& percent) {
  return absl::StrFormat("%+.1f%% (%+.1f%% to %+.1f%%)", percent.value(), percent.low(),
                         percent.high());
}

}  // namespace tandem::triage
