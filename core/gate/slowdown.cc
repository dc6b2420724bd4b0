#include "core/gate/slowdown.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/gate/equivalence.h"
#include "core/gate/findings.h"
#include "core/history/metrics.h"
#include "core/text/text.h"
#include "core/timing/method.h"
#include "core/timing/slowdown.h"
#include "core/timing/statistics.h"

namespace tandem::gate {
namespace {

constexpr double kDefaultThreshold = 0.02;
// By default, a timing is cleared once it rules out a slowdown of the threshold plus this much.
constexpr double kDefaultRuleOutAbove = 0.03;
// The chance that noise alone blocks a change, over all of its timings.
constexpr double kFalseBlockRateOfStored = 0.01;
constexpr double kFalseBlockRateOfPaired = 0.001;
constexpr double kConfidenceOfSuspicion = 0.9;
// An undecided timing gets more paired runs, up to the next of these totals. One run cannot block,
// as it does not show the scatter between runs. Many short runs show that scatter sooner than a few
// long runs.
constexpr std::array<size_t, 8> kPairedRunTotals = {1, 2, 3, 5, 8, 12, 20, 30};
// Each total is another chance for noise to clear a slowdown, so 95% would not be enough.
constexpr double kConfidenceToClear = 0.99;
constexpr size_t kMaxRunsWithoutTiming = 3;
constexpr size_t kCommitsToShowScatter = 8;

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

// Returns whether a repeat of this run would also give no timing.
bool WillNeverBeTimed(const v1::Job& run) {
  return run.status() == v1::JOB_STATUS_SKIPPED || run.status() == v1::JOB_STATUS_CANCELLED ||
         run.result().error().kind() == v1::ERROR_KIND_ACCURACY ||
         run.result().error().kind() == v1::ERROR_KIND_BUILD;
}

// Returns stored runs' pooled slowdown against their own baselines.
Slowdown Pooled(const std::vector<v1::Job>& runs) {
  std::vector<Slowdown> each;
  each.reserve(runs.size());
  for (const v1::Job& run : runs) each.push_back(Slowdown::OfSpeedup(run.result().speedup()));
  return Slowdown::Pool(each);
}

double MeanLogLatency(const std::vector<v1::Job>& runs) {
  std::vector<double> latencies;
  latencies.reserve(runs.size());
  for (const v1::Job& run : runs) latencies.push_back(run.result().latency_ms().median());
  latencies = Logarithms(latencies);
  return latencies.empty() ? NAN : Mean(latencies);
}

std::vector<TrunkCommit> ComparablyTimed(std::vector<TrunkCommit> trunk, const v1::Job& run) {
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

// Returns the standard deviation of the step from one measured commit to the next.
std::optional<double> TrunkScatter(const std::vector<TrunkCommit>& trunk) {
  std::vector<double> steps;
  for (size_t i = 1; i < trunk.size(); ++i) {
    const double step = Pooled(trunk[i].runs).value - Pooled(trunk[i - 1].runs).value;
    if (std::isfinite(step)) steps.push_back(step);
  }
  if (steps.size() + 1 < kCommitsToShowScatter) return std::nullopt;
  // Widen the deviation, since an estimate from so few steps is least certain in the tail.
  const auto degrees = static_cast<double>(steps.size()) / 2;
  return RobustDeviation(steps) * StudentT(0.99, degrees) / StudentT(0.99, kManyDegrees);
}

double ThresholdOf(const v1::GateTerms& terms) {
  return terms.has_threshold() ? terms.threshold() : kDefaultThreshold;
}

class SpeedChecker {
 public:
  SpeedChecker(const JobEvidence& evidence, const GateContext& context, const v1::Job& run)
      : evidence_(evidence), context_(context), run_(run), timings_(std::max(context.timings, 1)) {
    const v1::GateTerms& terms = context.terms;
    const double threshold = ThresholdOf(terms);
    threshold_ = std::log1p(threshold);
    rule_out_ =
        std::log1p(terms.has_rule_out() ? terms.rule_out() : threshold + kDefaultRuleOutAbove);
  }

  SpeedVerdict Evaluate() && {
    const std::vector<TrunkCommit> trunk = ComparablyTimed(evidence_.trunk, run_);
    const bool is_paired = IsPairedRun(run_.spec());
    // A slowdown against an older commit may be the trunk's. Only the merge base can settle that.
    const std::string& baseline = run_.spec().baseline().commit();
    const std::string& base = context_.terms.merge_base();
    if (is_paired && (baseline == base || (trunk.empty() && (baseline.empty() || base.empty())))) {
      verdict_.run_kind = RunKind::kRepeat;
    }
    if (!trunk.empty() && verdict_.run_kind != RunKind::kRepeat) {
      CompareWith(trunk);
    } else if (is_paired) {
      CheckStoredSlowdown(Pooled({run_}), true, "Timed in turns with its baseline");
    } else {
      verdict_.lacks_comparable_run = std::ranges::any_of(evidence_.trunk, [&](const auto& commit) {
        return std::ranges::any_of(commit.runs, [&](const v1::Job& other) {
          return IsTimed(other) && Method::Of(other) != Method::Of(run_);
        });
      });
    }
    CheckPairedRuns();
    // This job could have had a paired run, so a shallow clone must not let it pass unchecked.
    if (base.empty() && !is_paired && context_.is_pull_request &&
        !run_.spec().candidate().tree().empty()) {
      verdict_.verdict = SpeedVerdict::Kind::kInconclusive;
      verdict_.evidence =
          "The merge base is not known. Fetch the trunk with its history, or use --merge-base.";
    }
    return std::move(verdict_);
  }

 private:
  void CompareWith(const std::vector<TrunkCommit>& trunk) {
    const TrunkCommit& nearest = trunk.front();
    verdict_.compared_with = TrunkCommit{nearest.id, nearest.commits_back};
    const Slowdown own = Pooled({run_});
    const Slowdown theirs = Pooled(nearest.runs);
    const Slowdown loss{own.value - theirs.value, std::max(std::hypot(own.error, theirs.error),
                                                           TrunkScatter(trunk).value_or(0))};
    // A speedup also falls when the baseline gets faster.
    const bool baseline_moved =
        MeanLogLatency({run_}) - MeanLogLatency(nearest.runs) < loss.value / 2;
    CheckStoredSlowdown(loss, !baseline_moved,
                        "Compared with its stored speedup at " + DescribeCommit(nearest));
  }

  // Sets the verdict that stands if no paired run is possible.
  void CheckStoredSlowdown(const Slowdown& loss, bool may_prove, const std::string& basis) {
    // An imported speedup may have no interval, and too little history to show its noise.
    const double minimum =
        loss.error > 0 ? threshold_ : std::max(threshold_, std::log1p(kThresholdPercent / 100));
    if (loss.value <= minimum || loss.value <= loss.Margin(kConfidenceOfSuspicion)) return;
    const bool sure =
        loss.value - loss.Margin(1 - 2 * kFalseBlockRateOfStored / timings_) > minimum;
    verdict_.verdict =
        may_prove && sure ? SpeedVerdict::Kind::kProven : SpeedVerdict::Kind::kSuspected;
    verdict_.percent = loss.InPercent();
    verdict_.evidence = absl::StrCat(basis, ", the job is ", FormatSlowdown(verdict_.percent),
                                     ". No paired run was made to confirm this.");
  }

  void CheckPairedRuns() {
    std::vector<v1::Job> made = EvidenceRunsOf(evidence_, verdict_.run_kind);
    const size_t evidence_runs = made.size();
    if (verdict_.run_kind == RunKind::kRepeat) made.insert(made.begin(), run_);
    std::vector<v1::Job> runs;
    for (const EvidenceRun& earlier : evidence_.earlier_paired_runs) {
      if (HasInterval(earlier.job)) runs.push_back(earlier.job);
    }
    std::ranges::copy_if(made, std::back_inserter(runs), HasInterval);
    bool is_open = made.empty();
    if (!runs.empty()) {
      is_open = !Pool(runs) || is_open;
    } else if (std::ranges::any_of(made, BaselineFailed)) {
      verdict_.merge_base_failure = std::ranges::find_if(made, BaselineFailed)->result().error();
    } else if (!made.empty()) {
      NoteLackOfTiming(made.back());
      is_open = made.size() < kMaxRunsWithoutTiming && !WillNeverBeTimed(made.back());
    }
    const auto* const total = std::ranges::upper_bound(kPairedRunTotals, made.size());
    if (is_open && total != kPairedRunTotals.end()) {
      verdict_.paired_runs_wanted = evidence_runs + *total - made.size();
    }
  }

  void NoteLackOfTiming(const v1::Job& run) {
    if (verdict_.verdict == SpeedVerdict::Kind::kProven) return;
    verdict_.verdict = SpeedVerdict::Kind::kInconclusive;
    verdict_.percent.Clear();
    verdict_.compared_with = {context_.terms.merge_base()};
    verdict_.evidence = absl::StrCat("Job ", run.id(), " was queued to time this job against ",
                                     DescribeCommit(*verdict_.compared_with),
                                     run.result().has_error()
                                         ? ", but gave no timing: " + run.result().error().message()
                                         : ", but is " + Word(run.status()),
                                     ".");
  }

  // Sets the verdict from the paired runs, and returns whether they decide it.
  bool Pool(const std::vector<v1::Job>& runs) {
    std::vector<Slowdown> each;
    each.reserve(runs.size());
    for (const v1::Job& run : runs) each.push_back(Slowdown::OfRun(run.spec(), run.result()));
    const Slowdown loss = Slowdown::Pool(each);
    verdict_.percent = loss.InPercent();
    // Each total but the first is another chance for noise to block.
    const double chance = kFalseBlockRateOfPaired / timings_ / (kPairedRunTotals.size() - 1);
    const bool slower =
        runs.size() > 1 && loss.value > threshold_ && loss.value > loss.Margin(1 - 2 * chance);
    const bool cleared =
        loss.value <= threshold_ && loss.value + loss.Margin(kConfidenceToClear) < rule_out_;
    // A single paired run that agrees must not weaken a slowdown that stored results had proven.
    const bool stands = runs.size() == 1 && verdict_.verdict == SpeedVerdict::Kind::kProven &&
                        loss.value > threshold_;
    verdict_.verdict = cleared ? SpeedVerdict::Kind::kCleared : SpeedVerdict::Kind::kInconclusive;
    if (slower || stands) verdict_.verdict = SpeedVerdict::Kind::kProven;
    verdict_.compared_with.reset();
    if (verdict_.run_kind == RunKind::kPaired) {
      verdict_.compared_with = {context_.terms.merge_base()};
    }
    verdict_.evidence = absl::StrCat(
        "In ", Counted(runs.size(), "paired run"), " against ",
        verdict_.compared_with ? DescribeCommit(*verdict_.compared_with) : "its baseline", " (job ",
        runs.back().id(), "), the job is ", FormatSlowdown(verdict_.percent), ".");
    return slower || cleared;
  }

  const JobEvidence& evidence_;
  const GateContext& context_;
  const v1::Job& run_;
  const double timings_;
  // Both limits are logarithms of ratios.
  double threshold_ = 0;
  double rule_out_ = 0;
  SpeedVerdict verdict_;
};

}  // namespace

bool NeedsTrunkScatter(const JobEvidence& evidence, const GateContext& context) {
  if (!IsTimed(evidence.job)) return false;
  const std::vector<TrunkCommit> trunk = ComparablyTimed(evidence.trunk, evidence.job);
  return trunk.empty() || Pooled({evidence.job}).value - Pooled(trunk.front().runs).value >
                              std::log1p(ThresholdOf(context.terms));
}

SpeedVerdict CheckSpeed(const JobEvidence& evidence, const GateContext& context,
                        const v1::Job& run) {
  return IsTimed(run) ? SpeedChecker(evidence, context, run).Evaluate() : SpeedVerdict();
}

}  // namespace tandem::gate
