#include "core/history/trend.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/status/status_macros.h"
#include "core/formats/format.h"
#include "core/history/change_points.h"
#include "core/history/metrics.h"
#include "core/job/fallback.h"
#include "core/timing/method.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

using Points = std::span<const Trend::Point>;

// The conditions of this many points on each side of a change decide its cause.
constexpr size_t kWindowPoints = 8;
// A mark follows a change that later results have moved by up to this many points.
constexpr size_t kMaxMarkDistance = 2;

// Returns one point for each commit, oldest first, with the repeats' median and latest result.
std::vector<Trend::Point> MedianPerCommit(std::vector<Trend::Point> points) {
  std::ranges::sort(points, {}, [](const auto& p) { return std::pair(p.commit, p.result); });
  std::vector<Trend::Point> merged;
  std::vector<double> repeats;
  for (size_t i = 0; i < points.size(); ++i) {
    repeats.push_back(points[i].value);
    if (i + 1 < points.size() && points[i + 1].commit == points[i].commit) continue;
    merged.push_back(points[i]);
    if (repeats.size() > 1) merged.back().value = Median(repeats);
    repeats.clear();
  }
  return merged;
}

std::vector<double> ValuesOf(Points points) {
  std::vector<double> values;
  values.reserve(points.size());
  for (const Trend::Point& point : points) values.push_back(point.value);
  return values;
}

// A fallback has no noise, so a single result is enough to make a step.
std::vector<ChangePoint> FallbackSteps(Points points) {
  std::vector<ChangePoint> steps;
  for (size_t i = 1; i < points.size(); ++i) {
    const double before = std::round(points[i - 1].value);
    const double after = std::round(points[i].value);
    if (before == after) continue;
    ChangePoint& step = steps.emplace_back();
    step.index = step.last_index = i;
    step.before = before;
    step.after = after;
  }
  return steps;
}

struct ChangeWindow {
  Points before;
  Points after;
};

// Returns the points around a change, stopping short of the neighbouring changes.
ChangeWindow WindowAround(Points points, const std::vector<ChangePoint>& changes, size_t which) {
  const ChangePoint& change = changes[which];
  const size_t floor = which > 0 ? changes[which - 1].index : 0;
  const size_t ceiling = which + 1 < changes.size() ? changes[which + 1].index : points.size();
  const size_t before = std::clamp<size_t>(change.index - floor, 1, kWindowPoints);
  const size_t start = std::min(change.last_index,
                                std::max(change.index, ceiling - std::min(ceiling, kWindowPoints)));
  const size_t after = std::clamp<size_t>(ceiling - start, 1, kWindowPoints);
  return {points.subspan(change.index - before, before), points.subspan(start, after)};
}

absl::Status SetCause(const ChangeWindow& window, Trend::ConditionsOfResult conditions_of,
                      v1::Change& change) {
  std::vector<Conditions> before;
  std::vector<Conditions> after;
  for (const auto& [points, known] :
       {std::pair(window.before, &before), std::pair(window.after, &after)}) {
    for (const Trend::Point& point : points) {
      ABSL_ASSIGN_OR_RETURN(Conditions conditions, conditions_of(point.result));
      if (!conditions.empty()) known->push_back(std::move(conditions));
    }
  }
  const std::vector<v1::ConditionChange> lasting = LastingChanges(before, after);
  change.mutable_conditions()->Assign(lasting.begin(), lasting.end());
  change.set_cause(before.empty() || after.empty() ? "unknown" : CauseOf(lasting));
  return absl::OkStatus();
}

bool BaselineMoved(const v1::Change& change, const ChangeWindow& window, Points baseline) {
  const auto during = [&](Points points) {
    return ValuesOf(
        {std::ranges::lower_bound(baseline, points.front().commit, {}, &Trend::Point::commit),
         std::ranges::upper_bound(baseline, points.back().commit, {}, &Trend::Point::commit)});
  };
  const std::vector<double> before = during(window.before);
  const std::vector<double> after = during(window.after);
  return !before.empty() && !after.empty() &&
         BaselineExplains(change.after() / change.before(), Median(after) / Median(before));
}

// Returns the change that a mark was made on: the nearest in the same direction, if near enough.
std::optional<size_t> FindMarkedChange(const MarkedChange& marked, Points points,
                                       const std::vector<ChangePoint>& changes) {
  // Since the mark was made, results may have been added between its two commits.
  const size_t from =
      std::ranges::upper_bound(points, marked.previous, {}, &Trend::Point::commit) - points.begin();
  const size_t to =
      std::ranges::lower_bound(points, marked.first, {}, &Trend::Point::commit) - points.begin();
  std::optional<size_t> nearest;
  size_t least = kMaxMarkDistance + 1;
  for (size_t i = 0; i < changes.size(); ++i) {
    const ChangePoint& change = changes[i];
    const size_t distance = std::max(change.index - std::min(change.index, to),
                                     from - std::min(from, change.last_index));
    if ((change.after > change.before) != marked.rising || distance >= least) continue;
    nearest = i;
    least = distance;
  }
  return nearest;
}

FoundChange MakeChange(const std::string& metric, Points points, const ChangePoint& point) {
  FoundChange found{.previous = points[point.index - 1].commit.second,
                    .first = points[point.index].commit.second};
  if (point.kind == ChangePoint::Kind::kDrift) found.last = points[point.last_index].commit.second;
  v1::Change& change = found.change;
  change.set_metric(metric);
  change.set_before(point.before);
  change.set_after(point.after);
  if (const auto percent = PercentChange(point.before, point.after)) change.set_percent(*percent);
  if (const auto higher_is_better = HigherIsBetter(metric)) {
    change.set_regression((point.after > point.before) != *higher_is_better);
  }
  return found;
}

}  // namespace

void Trend::Add(CommitOrder commit, int64_t result, const v1::Record& record) {
  has_explicit_baseline_ |= record.has_baseline_latency_ms();
  const auto add = [&](std::string_view metric, double value) {
    auto found = points_.find(metric);
    if (found == points_.end()) found = points_.try_emplace(std::string(metric)).first;
    found->second.push_back({commit, result, value});
  };
  ForEachMetric(record, method_, add);
  // Results of the method's revision 0 do not record every fallback.
  if (Method::Parse(method_).value_or(Method()).revision > 0 && !HasFlagMetric(record, kRanEager)) {
    add(kRanEager, 0);
  }
}

absl::StatusOr<std::vector<FoundChange>> Trend::FindChanges(
    const std::vector<MarkedChange>& marked, ConditionsOfResult conditions_of) const {
  const auto baseline_points = points_.find(kBaselineLatency);
  const std::vector<Point> baseline = baseline_points == points_.end()
                                          ? std::vector<Point>()
                                          : MedianPerCommit(baseline_points->second);
  std::vector<FoundChange> all;
  for (const auto& [metric, repeats] : points_) {
    // A moving baseline shows in the speedup, so skip it unless the user imported it as a metric.
    if (metric == kBaselineLatency && !(method_ == kSeriesMethod && has_explicit_baseline_))
      continue;
    const std::vector<Point> points = MedianPerCommit(repeats);
    std::vector<ChangePoint> changes =
        metric == kRanEager ? FallbackSteps(points) : FindChangePoints(ValuesOf(points));
    // A drift may begin with the series, but the first point is only the drift's starting level.
    for (ChangePoint& change : changes) {
      change.index = std::max<size_t>(change.index, 1);
      change.last_index = std::max(change.last_index, change.index);
    }
    const size_t offset = all.size();
    for (size_t i = 0; i < changes.size(); ++i) {
      v1::Change& change = all.emplace_back(MakeChange(metric, points, changes[i])).change;
      const ChangeWindow window = WindowAround(points, changes, i);
      ABSL_RETURN_IF_ERROR(SetCause(window, conditions_of, change));
      change.set_baseline_moved(metric == kSpeedup && BaselineMoved(change, window, baseline));
    }
    for (const MarkedChange& one : marked) {
      const auto which =
          one.metric == metric ? FindMarkedChange(one, points, changes) : std::nullopt;
      if (which) all[offset + *which].mark = std::max(all[offset + *which].mark, one.mark);
    }
  }
  return all;
}

}  // namespace tandem
