#include "core/history/comparison.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "core/formats/format.h"
#include "core/history/metrics.h"
#include "core/job/fallback.h"
#include "core/text/text.h"
#include "core/timing/method.h"
#include "core/timing/slowdown.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

constexpr double kErrorRate = 0.05;
// A series with few repeats may borrow this many degrees of freedom from other evidence.
constexpr int kMaxBorrowedDegrees = 8;
// The first of these metrics that both commits have decides the outcome.
constexpr std::array kVerdictMetrics = {kSpeedup, kLatency, kInstructionCount,
                                        kCompileInstructionCount};

// One series at one commit, with its repeats from any branch.
struct ComparedSide {
  const SeriesAtCommit* latest = nullptr;
  std::optional<v1::ErrorKind> failure;
  // For a timing by the harness: the error of its accuracy run, if it has such a run.
  std::optional<v1::ErrorKind> check;
  bool ran = false;
  bool ran_eager = false;
  bool partly_compiled = false;
  std::map<std::string_view, std::vector<double>> figures;
  // The variance of the logarithm of each speedup that has an interval.
  std::vector<double> speedup_variances;
};

// A series' comparison key and its method.
using SeriesKind = std::pair<std::string_view, std::string_view>;
// The sides are keyed by kind, and then by batch size.
using Sides = std::map<SeriesKind, std::map<uint32_t, ComparedSide>>;

void AddRecord(const v1::Record& record, bool known_wrong, ComparedSide& side) {
  // The harness writes a model that it skipped as a pass.
  const bool unchecked = side.latest->series.method() == kPytorchAccuracy &&
                         record.status() == v1::JOB_STATUS_OK &&
                         record.verdict() == v1::VERDICT_SKIPPED;
  side.ran |= record.status() != v1::JOB_STATUS_SKIPPED && !unchecked;
  if (record.status() == v1::JOB_STATUS_FAILED) side.failure = record.error_kind();
  if (known_wrong || !IsTrusted(record)) return;
  side.ran_eager |= HasFlagMetric(record, kRanEager);
  side.partly_compiled |= HasFlagMetric(record, kPartlyCompiled);
  ForEachMetric(record, side.latest->series.method(), [&](std::string_view metric, double value) {
    if (metric != kRanEager) side.figures[metric].push_back(value);
  });
  if (record.speedup_low() > 0 && record.speedup_high() > record.speedup_low()) {
    v1::Estimate speedup;
    speedup.set_value(record.speedup());
    speedup.set_low(record.speedup_low());
    speedup.set_high(record.speedup_high());
    side.speedup_variances.push_back(std::pow(Slowdown::OfSpeedup(speedup).error, 2));
  }
}

Sides SidesOf(const Snapshot& snapshot) {
  std::set<std::vector<std::string>> wrong;
  for (const SeriesAtCommit& one : snapshot) {
    if (one.series.method() == kPytorchAccuracy && !std::ranges::all_of(one.records, IsTrusted)) {
      wrong.insert(HarnessKey(one.series));
    }
  }
  const auto checks = HarnessChecks(snapshot);
  Sides sides;
  for (const SeriesAtCommit& one : snapshot) {
    ComparedSide& side =
        sides[SeriesKind(one.comparison_key, one.series.method())][one.series.batch_size()];
    side.latest = &one;
    const bool known_wrong =
        one.series.method() == kPytorchPerformance && wrong.contains(HarnessKey(one.series));
    for (const v1::Record& record : one.records) AddRecord(record, known_wrong, side);
    if (checks.empty() || one.series.method() != kPytorchPerformance) continue;
    const auto check = checks.find(HarnessKey(one.series));
    if (check == checks.end()) continue;
    side.check = check->second;
    if (side.failure && side.check != v1::ERROR_KIND_UNSPECIFIED) side.failure = side.check;
  }
  return sides;
}

struct SidePair {
  const ComparedSide* base = nullptr;
  const ComparedSide* head = nullptr;
};

// A run that fails early never learns its batch size, so an unknown size matches any size.
const ComparedSide* FindCounterpart(const Sides& sides, const SeriesKind& kind,
                                    uint32_t batch_size) {
  const auto like = sides.find(kind);
  if (like == sides.end()) return nullptr;
  for (const uint32_t size : {batch_size, uint32_t{0}}) {
    const auto found = like->second.find(size);
    if (found != like->second.end() && found->second.ran) return &found->second;
  }
  return nullptr;
}

// Returns the other side of a series whose only batch size has changed, or null.
const ComparedSide* FindResized(const Sides& own, const Sides& others, const SeriesKind& kind) {
  const auto like = others.find(kind);
  if (like == others.end() || like->second.size() != 1 || own.at(kind).size() != 1) {
    return nullptr;
  }
  const ComparedSide& side = like->second.begin()->second;
  return side.ran ? &side : nullptr;
}

// Returns the same job as another method measured it, or null.
const ComparedSide* FindWithOtherMethod(const Sides& sides, const SeriesKind& kind,
                                        uint32_t batch_size) {
  for (auto like = sides.lower_bound({kind.first, ""});
       like != sides.end() && like->first.first == kind.first; ++like) {
    if (const ComparedSide* side = FindCounterpart(sides, like->first, batch_size)) return side;
  }
  return nullptr;
}

std::vector<SidePair> PairUp(const Sides& base, const Sides& head) {
  std::vector<SidePair> pairs;
  std::set<const ComparedSide*> paired;
  const auto choose = [&](const Sides& own, const Sides& others, bool known) {
    for (const auto& [kind, sizes] : own) {
      for (const auto& [size, side] : sizes) {
        if ((size != 0) != known || !side.ran || paired.contains(&side)) continue;
        const ComparedSide* other = FindCounterpart(others, kind, size);
        if (other == nullptr) other = FindResized(own, others, kind);
        if (other == nullptr) other = FindWithOtherMethod(others, kind, size);
        pairs.push_back(&own == &head ? SidePair{other, &side} : SidePair{&side, other});
        paired.insert({&side, other});
      }
    }
  };
  // Known sizes choose first, so that an unknown size is left over only if no side matches it.
  for (const bool known : {true, false}) {
    choose(head, base, known);
    choose(base, head, known);
  }
  return pairs;
}

bool IsNotable(const v1::FigureChange& change) {
  if (!change.has_percent()) return change.base() != change.head();
  const MetricDefinition* metric = FindMetric(change.metric());
  return std::abs(change.percent()) > (metric ? metric->notable_percent : kThresholdPercent);
}

bool UsedSameCounter(const SidePair& pair) {
  const auto counter = [](const ComparedSide* side) {
    const auto found = side->latest->conditions->find("instruction_counter");
    return found == side->latest->conditions->end() ? std::string_view() : found->second;
  };
  return counter(pair.base) == counter(pair.head);
}

// Returns the geometric mean for a verdict metric, as its interval is centred there, and otherwise
// the median.
double CentralValue(std::string_view metric, const std::vector<double>& repeats) {
  const auto [least, most] = std::ranges::minmax(repeats);
  if (least == most) return least;
  const bool judged = std::ranges::find(kVerdictMetrics, metric) != kVerdictMetrics.end();
  return judged && least > 0 ? std::exp(Mean(Logarithms(repeats))) : Median(repeats);
}

void AddFigures(const SidePair& pair, v1::Comparison& row) {
  const uint32_t base_size = pair.base->latest->series.batch_size();
  const uint32_t head_size = pair.head->latest->series.batch_size();
  if (base_size != head_size && base_size != 0 && head_size != 0) {
    // No other metric is comparable across batch sizes.
    v1::FigureChange& change = *row.add_figures();
    change.set_metric("batch_size");
    change.set_base(base_size);
    change.set_head(head_size);
    change.set_percent(PercentChange(base_size, head_size).value_or(0));
    change.set_notable(true);
    return;
  }
  for (const auto& [metric, before] : pair.base->figures) {
    const auto after = pair.head->figures.find(metric);
    if (after == pair.head->figures.end()) continue;
    if (metric.ends_with(kInstructionCount) && !UsedSameCounter(pair)) continue;
    v1::FigureChange& change = *row.add_figures();
    change.set_metric(metric);
    change.set_base(CentralValue(metric, before));
    change.set_head(CentralValue(metric, after->second));
    if (const auto percent = PercentChange(change.base(), change.head())) {
      change.set_percent(*percent);
    }
    change.set_notable(IsNotable(change));
  }
}

std::optional<double> RatioOf(const v1::Comparison& row, std::string_view metric) {
  const auto found = std::ranges::find(row.figures(), metric, &v1::FigureChange::metric);
  if (found == row.figures().end() || found->base() <= 0 || found->head() <= 0) return std::nullopt;
  return found->head() / found->base();
}

// The head's value minus the base's value, in logarithms.
struct Difference {
  double value = 0;
  // The variance is 0 if nothing shows the noise.
  double variance = 0;
  int degrees = kManyDegrees;
  std::string_view basis = "threshold";
  // The variance of a single run. It is set only if `variance` comes from repeats alone.
  double run_variance = 0;
};

Difference DifferenceOf(const SidePair& pair, std::string_view metric) {
  const std::vector<double> base = Logarithms(pair.base->figures.at(metric));
  const std::vector<double> head = Logarithms(pair.head->figures.at(metric));
  const auto base_count = static_cast<double>(base.size());
  const auto head_count = static_cast<double>(head.size());
  Difference difference{Mean(head) - Mean(base)};
  if (const int degrees = static_cast<int>(base.size() + head.size()) - 2; degrees > 0) {
    // Repeats that agree to the last digit are copies, and say nothing of noise.
    constexpr double kRounding = 1e-24;
    const double pooled =
        ((base_count - 1) * Variance(base) + (head_count - 1) * Variance(head)) / degrees;
    if (pooled > kRounding) {
      difference = {difference.value, pooled * (1 / base_count + 1 / head_count),
                    std::min(degrees, kManyDegrees), "repeats", pooled};
    }
  }
  if (metric != kSpeedup || pair.base->speedup_variances.empty() ||
      pair.head->speedup_variances.empty()) {
    return difference;
  }
  const double stated = Mean(pair.base->speedup_variances) / base_count +
                        Mean(pair.head->speedup_variances) / head_count;
  // Two or three repeats run_variance widely by chance, so the intervals stand unless plainly
  // refuted.
  constexpr double kRefutingVarianceRatio = 4;
  if (difference.variance > kRefutingVarianceRatio * stated) {
    return {difference.value, difference.variance, difference.degrees + kMaxBorrowedDegrees,
            "repeats"};
  }
  return {difference.value, std::max(stated, difference.variance), kManyDegrees, "intervals"};
}

Method MethodOf(const ComparedSide& side) {
  return Method::Parse(side.latest->series.method()).value_or(Method());
}

void NoteFallbacks(const SidePair& pair, v1::Comparison& row) {
  for (const auto& [mark, words] : {std::pair(&ComparedSide::ran_eager, "fell back to eager"),
                                    std::pair(&ComparedSide::partly_compiled, "partly compiled")}) {
    const bool base = pair.base != nullptr && pair.base->*mark;
    const bool head = pair.head != nullptr && pair.head->*mark;
    if (base && head) {
      row.add_notes(absl::StrCat(words, " at both commits"));
    } else if (base || head) {
      row.add_notes(absl::StrCat(words, base ? " at base" : " at head"));
    }
  }
}

// Sets the outcome of a row that has no timing to judge. Otherwise returns the difference to judge.
std::optional<Difference> Classify(const SidePair& pair, v1::Comparison& row) {
  *row.mutable_series() = (pair.head != nullptr ? pair.head : pair.base)->latest->series;
  if (pair.base != nullptr && pair.base->failure) row.set_base_error(*pair.base->failure);
  if (pair.head != nullptr && pair.head->failure) row.set_head_error(*pair.head->failure);
  NoteFallbacks(pair, row);
  if (pair.base == nullptr || pair.head == nullptr) {
    row.set_outcome(pair.base == nullptr ? v1::OUTCOME_MISSING_IN_BASE
                                         : v1::OUTCOME_MISSING_IN_HEAD);
    return std::nullopt;
  }
  const Method before = MethodOf(*pair.base);
  const Method after = MethodOf(*pair.head);
  if (before == after) {
    AddFigures(pair, row);
  } else {
    row.add_notes(
        absl::StrCat("base was measured with ", before.InWords(), ", head with ", after.InWords()));
  }
  if (pair.head->failure) {
    row.set_outcome(pair.base->failure ? v1::OUTCOME_STILL_FAILING : v1::OUTCOME_NEW_FAILURE);
    return std::nullopt;
  }
  row.set_outcome(pair.base->failure ? v1::OUTCOME_FIXED : v1::OUTCOME_NOT_TIMED);
  if (pair.base->failure) return std::nullopt;
  if (pair.base->ran_eager != pair.head->ran_eager && before.revision == after.revision) {
    row.set_outcome(pair.head->ran_eager ? v1::OUTCOME_NEW_FAILURE : v1::OUTCOME_FIXED);
    return std::nullopt;
  }
  if (before != after) row.set_outcome(v1::OUTCOME_NOT_COMPARABLE);
  for (const auto metric : kVerdictMetrics) {
    if (!RatioOf(row, metric)) continue;
    row.set_metric(metric);
    return DifferenceOf(pair, metric);
  }
  return std::nullopt;
}

// A candidate's key and its batch size.
using PairedKey = std::pair<std::string_view, uint32_t>;
using PairedRuns = std::map<PairedKey, std::vector<const PairedRun*>>;

PairedKey KeyOf(const ComparedSide& side) {
  return {side.latest->candidate, side.latest->series.batch_size()};
}

// Replaces the row's stored latencies with the paired runs' latencies.
Difference UsePairedRuns(const std::vector<const PairedRun*>& runs, v1::Comparison& row) {
  std::vector<Slowdown> slowdowns;
  std::vector<double> latencies;
  for (const PairedRun* run : runs) {
    slowdowns.push_back(Slowdown::OfRun(run->spec, run->result));
    latencies.push_back(run->result.baseline_latency_ms().median());
  }
  const Slowdown pooled = Slowdown::Pool(slowdowns);
  auto& figures = *row.mutable_figures();
  const auto stored = std::ranges::find(figures, kLatency, &v1::FigureChange::metric);
  v1::FigureChange& figure = stored == figures.end() ? *figures.Add() : *stored;
  figure.set_metric(kLatency);
  figure.set_base(CentralValue(kLatency, latencies));
  figure.set_head(figure.base() * std::exp(pooled.value));
  figure.set_percent(pooled.InPercent().value());
  figure.set_notable(IsNotable(figure));
  row.add_notes("from " + Counted(runs.size(), "paired run"));
  if (runs.back()->result.error().kind() == v1::ERROR_KIND_ACCURACY) {
    row.add_notes("its outputs differ from the base's");
  }
  return {pooled.value, pooled.error * pooled.error, pooled.degrees_of_freedom, "paired"};
}

struct TimedRow {
  v1::Comparison* row = nullptr;
  // The difference of the row's metric in the stored results.
  std::optional<Difference> stored;
  // The difference of the candidate's latency, if tandem measured it and the metric is the speedup.
  std::optional<Difference> own_time;
  std::optional<Difference> paired;

  bool has_interval() const {
    return (stored && stored->variance > 0) || (paired && paired->variance > 0);
  }
};

using TimedRows = std::vector<TimedRow>;

// Two or three repeats give an interval so wide that it would hide a halving. Such a series is
// assumed to be at least as noisy as all repeated series together, and borrows their certainty.
void PoolVariance(TimedRows& timed) {
  constexpr int kFewDegrees = 4;
  double squares = 0;
  int degrees = 0;
  std::vector<Difference*> repeated;
  for (TimedRow& timing : timed) {
    if (timing.stored && timing.stored->run_variance > 0) repeated.push_back(&*timing.stored);
  }
  for (const Difference* difference : repeated) {
    squares += difference->run_variance * difference->degrees;
    degrees += difference->degrees;
  }
  for (Difference* difference : repeated) {
    if (difference->degrees >= kFewDegrees) continue;
    difference->variance *= std::max(1.0, squares / degrees / difference->run_variance);
    difference->degrees += std::min(degrees - difference->degrees, kMaxBorrowedDegrees);
  }
}

// Returns whether the candidate's own latency has clearly moved the same way as the speedup.
bool CandidateMovedToo(const Difference& difference, double half_width, const v1::Comparison& row) {
  const std::optional<double> latency = RatioOf(row, kLatency);
  if (!latency) return false;
  const double gain = -std::log(*latency);
  return gain * difference.value > 0 &&
         std::abs(gain) > std::max(half_width, std::log1p(kThresholdPercent / 100));
}

// Sets the row's percent and outcome. `half_width` is 0 if there is no interval.
void Judge(const Difference& difference, double half_width, v1::Comparison& row) {
  const auto percent = [](double logarithm) { return 100 * std::expm1(logarithm); };
  row.set_basis(difference.basis);
  row.mutable_percent()->set_value(percent(difference.value));
  bool clear = std::abs(row.percent().value()) > kThresholdPercent;
  if (half_width > 0) {
    // Few repeats among many comparisons can give an interval that overflows a double.
    constexpr double kMaxHalfWidth = 20;
    row.mutable_percent()->set_low(percent(difference.value - std::min(half_width, kMaxHalfWidth)));
    row.mutable_percent()->set_high(
        percent(difference.value + std::min(half_width, kMaxHalfWidth)));
    clear = std::abs(difference.value) > half_width;
  }
  const std::optional<double> baseline = RatioOf(row, kBaselineLatency);
  row.set_baseline_moved(clear && row.metric() == kSpeedup && baseline &&
                         BaselineExplains(std::exp(difference.value), *baseline));
  if (!clear || (row.baseline_moved() && !CandidateMovedToo(difference, half_width, row))) {
    row.set_outcome(v1::OUTCOME_NO_CLEAR_CHANGE);
  } else {
    const bool better = (difference.value > 0) == HigherIsBetter(row.metric());
    row.set_outcome(better ? v1::OUTCOME_FASTER : v1::OUTCOME_SLOWER);
  }
}

// Replaces the row's outcome with the latency's, but keeps the row's metric and percent.
void JudgeLatency(const Difference& latency, double half_width, v1::Comparison& row) {
  v1::Comparison judged;
  judged.set_metric(kLatency);
  Judge(latency, half_width, judged);
  row.set_outcome(judged.outcome());
  row.set_latency_basis(judged.basis());
  *row.mutable_slowdown_percent() = judged.percent();
}

// A change to the model slows eager mode too, and leaves the speedup as it was.
void JudgeOwnTime(const Difference& own_time, double half_width, v1::Comparison& row) {
  JudgeLatency(own_time, half_width, row);
  if (half_width == 0) row.set_outcome(v1::OUTCOME_NO_CLEAR_CHANGE);
  if (row.outcome() != v1::OUTCOME_NO_CLEAR_CHANGE) return;
  row.add_notes(
      "its baseline's time moved too, so the cause may be the machine; --run can tell for sure");
}

void SetSlowdown(v1::Comparison& row) {
  const v1::Estimate& percent = row.percent();
  if (row.metric() == kLatency) {
    *row.mutable_slowdown_percent() = percent;
  } else if (row.baseline_moved()) {
    const std::optional<double> latency = RatioOf(row, kLatency);
    if (latency) row.mutable_slowdown_percent()->set_value(100 * (*latency - 1));
  } else if (row.metric() == kSpeedup) {
    const auto inverse = [](double change) { return 100 * (100 / (100 + change) - 1); };
    v1::Estimate& slowdown = *row.mutable_slowdown_percent();
    slowdown.set_value(inverse(percent.value()));
    if (percent.has_high()) slowdown.set_low(inverse(percent.high()));
    if (percent.has_low()) slowdown.set_high(inverse(percent.low()));
  }
}

// Returns whether the pair has failures, and the row of its accuracy runs already shows them all.
bool RepeatsFailedCheck(const SidePair& pair) {
  bool failed = false;
  for (const ComparedSide* side : {pair.base, pair.head}) {
    if (side == nullptr) continue;
    if (!side->check || (side->failure && side->failure != side->check)) return false;
    failed |= side->failure.has_value();
  }
  return failed;
}

// Adds the rows, and returns the rows whose timing is still to be judged.
TimedRows AddRows(const std::vector<SidePair>& pairs, std::span<const PairedRun> paired_runs,
                  v1::CompareCommitsResponse& response) {
  PairedRuns paired;
  std::set<int64_t> paired_series;
  for (const PairedRun& run : paired_runs) {
    paired[{run.candidate, run.series.batch_size()}].push_back(&run);
    paired_series.insert(run.series.id());
  }
  TimedRows timed;
  std::set<PairedKey> used;
  for (const SidePair& pair : pairs) {
    if (RepeatsFailedCheck(pair)) continue;
    // A user's own paired runs are a series of the head alone, and need no second row.
    if (pair.base == nullptr && paired_series.contains(pair.head->latest->series.id()) &&
        pair.head->failure.value_or(v1::ERROR_KIND_ACCURACY) == v1::ERROR_KIND_ACCURACY) {
      continue;
    }
    v1::Comparison& row = *response.add_rows();
    const std::optional<Difference> difference = Classify(pair, row);
    const bool passed = pair.head != nullptr && !pair.head->failure &&
                        row.outcome() != v1::OUTCOME_NEW_FAILURE &&
                        row.outcome() != v1::OUTCOME_FIXED;
    if (passed && paired.contains(KeyOf(*pair.head))) {
      timed.push_back({.row = &row,
                       .stored = difference,
                       .paired = UsePairedRuns(paired.at(KeyOf(*pair.head)), row)});
      used.insert(KeyOf(*pair.head));
    } else if (difference) {
      timed.push_back({.row = &row, .stored = difference});
      if (row.metric() == kSpeedup && RatioOf(row, kLatency) &&
          Method::Parse(row.series().method())) {
        timed.back().own_time = DifferenceOf(pair, kLatency);
      }
    }
  }
  for (const auto& [key, runs] : paired) {
    if (used.contains(key)) continue;
    v1::Comparison& row = *response.add_rows();
    *row.mutable_series() = runs.back()->series;
    timed.push_back({.row = &row, .paired = UsePairedRuns(runs, row)});
  }
  return timed;
}

void AddEnvironment(const std::vector<SidePair>& pairs, v1::CompareCommitsResponse& response) {
  std::map<std::string_view, std::pair<std::set<std::string_view>, std::set<std::string_view>>>
      seen;
  std::set<std::pair<const Conditions*, const Conditions*>> compared;
  for (const SidePair& pair : pairs) {
    if (pair.base == nullptr || pair.head == nullptr) continue;
    const Conditions& then = *pair.base->latest->conditions;
    const Conditions& now = *pair.head->latest->conditions;
    if (!compared.emplace(&then, &now).second) continue;
    for (const auto& [name, before] : then) {
      const auto after = now.find(name);
      if (after == now.end() || after->second == before) continue;
      seen[name].first.insert(before);
      seen[name].second.insert(after->second);
    }
  }
  for (const auto& [name, values] : seen) {
    // The same hosts may just have taken other jobs.
    if (values.first == values.second) continue;
    v1::ConditionChange& change = *response.add_environment();
    change.set_name(name);
    for (const std::string_view value : values.first) change.add_before(value);
    for (const std::string_view value : values.second) change.add_after(value);
  }
}

}  // namespace

v1::CompareCommitsResponse Compare(const Snapshot& base, const Snapshot& head,
                                   std::span<const PairedRun> paired) {
  const Sides base_sides = SidesOf(base);
  const Sides head_sides = SidesOf(head);
  const std::vector<SidePair> pairs = PairUp(base_sides, head_sides);
  v1::CompareCommitsResponse response;
  TimedRows timed = AddRows(pairs, paired, response);
  response.set_comparisons(std::ranges::count_if(timed, &TimedRow::has_interval));
  PoolVariance(timed);
  // Use Bonferroni's correction: unlike Holm's, it gives intervals that agree with the verdicts.
  const double confidence = 1 - kErrorRate / std::max(response.comparisons(), 1U);
  std::map<int, double> t_by_degrees;
  const auto half_width_of = [&](const Difference& difference) {
    double& t = t_by_degrees[difference.degrees];
    if (t == 0) t = StudentT(confidence, difference.degrees);
    return t * std::sqrt(difference.variance);
  };
  for (const auto& [row, stored, own_time, paired_time] : timed) {
    const double half_width = stored ? half_width_of(*stored) : 0;
    if (stored) Judge(*stored, half_width, *row);
    if (paired_time) {
      JudgeLatency(*paired_time, half_width_of(*paired_time), *row);
    } else if (own_time && row->outcome() == v1::OUTCOME_NO_CLEAR_CHANGE &&
               std::abs(own_time->value) >
                   std::max(half_width, std::log1p(kThresholdPercent / 100))) {
      JudgeOwnTime(*own_time, half_width_of(*own_time), *row);
    } else {
      SetSlowdown(*row);
    }
  }
  std::stable_sort(response.mutable_rows()->pointer_begin(), response.mutable_rows()->pointer_end(),
                   [](const v1::Comparison* a, const v1::Comparison* b) {
                     return std::pair(a->outcome(), -std::abs(a->percent().value())) <
                            std::pair(b->outcome(), -std::abs(b->percent().value()));
                   });
  AddEnvironment(pairs, response);
  return response;
}

}  // namespace tandem
