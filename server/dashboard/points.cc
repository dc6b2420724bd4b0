#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "core/history/environment_changes.h"
#include "core/history/metrics.h"
#include "core/text/text.h"
#include "core/timing/statistics.h"
#include "server/dashboard/questions.h"
#include "server/store/history/changes.h"
#include "server/store/history/readings.h"
#include "server/store/history/selection.h"
#include "server/store/history/snapshots.h"

namespace tandem::dashboard {
namespace {

constexpr size_t kMaxLines = 12;
constexpr size_t kMaxSeriesToRead = 48;
// No further series is read once there are so many points.
constexpr size_t kEnoughPoints = 40'000;
constexpr size_t kMaxCommits = 20'000;
constexpr size_t kMaxErrorBytes = 200;

struct Value {
  store::Reading reading;
  double value = 0;
  double low = 0;
  double high = 0;
};

struct Draft {
  v1::Series series;
  std::vector<Value> values;
  std::vector<std::pair<CommitOrder, v1::FailedPoint>> failures;
  std::set<std::string, std::less<>> metrics;
  size_t results = 0;
};

struct Drafts {
  std::vector<Draft> lines;
  std::set<std::string> metrics;
  bool more = false;
};

void Add(const store::Reading& reading, const v1::Record& record, std::string_view metric,
         Draft& draft) {
  ++draft.results;
  if (record.status() == v1::JOB_STATUS_FAILED) {
    v1::FailedPoint& failure =
        draft.failures.emplace_back(reading.commit, v1::FailedPoint()).second;
    failure.set_job_id(reading.job_id);
    failure.set_kind(record.error_kind());
    failure.set_message(ToValidUtf8(record.error_message().substr(0, kMaxErrorBytes)));
  }
  if (!IsTrusted(record)) return;
  ForEachMetric(record, draft.series.method(), [&](std::string_view name, double value) {
    if (!draft.metrics.contains(name)) draft.metrics.emplace(name);
    if (name != metric) return;
    const bool bounded = name == kSpeedup && record.has_speedup_low() && record.has_speedup_high();
    draft.values.push_back({reading, value, bounded ? record.speedup_low() : value,
                            bounded ? record.speedup_high() : value});
  });
}

absl::StatusOr<Draft> ReadDraft(Database& database, const store::LiveSeries& series,
                                store::TrendScope scope, std::string_view metric) {
  ABSL_ASSIGN_OR_RETURN(store::StoredSeries stored, store::GetSeries(database, series.key));
  Draft draft{std::move(stored.series)};
  const auto add = [&](const store::Reading& reading, const v1::Record& record) {
    Add(reading, record, metric, draft);
  };
  ABSL_RETURN_IF_ERROR(store::ForEachReading(database, draft.series, scope, add));
  // The series of a pull request's own branch has nothing else.
  if (draft.results == 0 && !series.in_trend) {
    scope.with_pull_requests = true;
    ABSL_RETURN_IF_ERROR(store::ForEachReading(database, draft.series, scope, add));
  }
  std::ranges::sort(draft.values, {}, [](const Value& value) {
    return std::pair(value.reading.commit, value.reading.result);
  });
  std::ranges::stable_sort(draft.failures, {}, [](const auto& failure) { return failure.first; });
  return draft;
}

absl::StatusOr<Drafts> ReadDrafts(Database& database, std::span<const store::LiveSeries> chosen,
                                  const store::TrendScope& scope, std::string_view metric) {
  Drafts drafts;
  size_t read = 0;
  size_t points = 0;
  for (; read < std::min(chosen.size(), kMaxSeriesToRead) && drafts.lines.size() < kMaxLines &&
         points < kEnoughPoints;
       ++read) {
    ABSL_ASSIGN_OR_RETURN(Draft draft, ReadDraft(database, chosen[read], scope, metric));
    points += draft.results;
    drafts.metrics.insert(draft.metrics.begin(), draft.metrics.end());
    const bool only_fails = draft.metrics.empty() && !draft.failures.empty();
    if (!draft.values.empty() || only_fails) drafts.lines.push_back(std::move(draft));
  }
  drafts.more = read < chosen.size();
  return drafts;
}

// Those in a trend first, and then as they were listed.
absl::StatusOr<std::vector<store::LiveSeries>> Choose(Database& database,
                                                      const v1::GetPointsRequest& request) {
  const std::vector<int64_t> keys(request.series_ids().begin(), request.series_ids().end());
  ABSL_ASSIGN_OR_RETURN(
      std::vector<store::LiveSeries> chosen,
      keys.empty() ? store::ListLiveSeries(database, request.series())
                   : store::ListLiveSeries(database,
                                           store::ProjectOrDefault(request.series().project()),
                                           store::JsonList(keys)));
  std::ranges::stable_partition(chosen, &store::LiveSeries::in_trend);
  return chosen;
}

void LeaveOutUnlessAlone(store::CommitKey unnamed, Draft& draft) {
  const auto is_unnamed = [&](const Value& value) {
    return value.reading.commit.second == unnamed;
  };
  if (std::ranges::all_of(draft.values, is_unnamed)) return;
  std::erase_if(draft.values, is_unnamed);
  std::erase_if(draft.failures,
                [&](const auto& failure) { return failure.first.second == unnamed; });
}

std::vector<CommitOrder> CommitsOf(const std::vector<Draft>& drafts) {
  std::vector<CommitOrder> commits;
  for (const Draft& draft : drafts) {
    for (const Value& value : draft.values) commits.push_back(value.reading.commit);
    for (const auto& [commit, failure] : draft.failures) commits.push_back(commit);
  }
  std::ranges::sort(commits);
  commits.erase(std::ranges::unique(commits).begin(), commits.end());
  return commits;
}

double MedianOf(std::span<const Value> repeats, double Value::* figure) {
  if (repeats.size() == 1) return repeats.front().*figure;
  std::vector<double> figures;
  figures.reserve(repeats.size());
  for (const Value& repeat : repeats) figures.push_back(repeat.*figure);
  return Median(std::move(figures));
}

// Absent for a commit that is older than all of `commits`.
std::optional<uint32_t> IndexOf(CommitOrder commit, const std::vector<CommitOrder>& commits) {
  if (commit < commits.front()) return std::nullopt;
  return std::ranges::lower_bound(commits, commit) - commits.begin();
}

// Returns the latest result of each point.
std::vector<int64_t> AddPoints(std::span<const Value> values,
                               const std::vector<CommitOrder>& commits, v1::Line& line) {
  const bool bounded = std::ranges::any_of(values, [](const Value& v) { return v.low < v.high; });
  const bool has_jobs =
      std::ranges::any_of(values, [](const Value& v) { return !v.reading.job_id.empty(); });
  std::vector<int64_t> results;
  while (!values.empty()) {
    const CommitOrder commit = values.front().reading.commit;
    const std::span<const Value> repeats(
        values.begin(),
        std::ranges::find_if(values, [&](const Value& v) { return v.reading.commit != commit; }));
    values = values.subspan(repeats.size());
    const std::optional<uint32_t> index = IndexOf(commit, commits);
    if (!index) continue;
    line.add_commits(*index);
    line.add_values(MedianOf(repeats, &Value::value));
    if (bounded) line.add_lows(MedianOf(repeats, &Value::low));
    if (bounded) line.add_highs(MedianOf(repeats, &Value::high));
    if (has_jobs) line.add_job_ids(repeats.back().reading.job_id);
    results.push_back(repeats.back().reading.result);
  }
  return results;
}

absl::Status AddEnvironmentChanges(Database& database, const std::vector<int64_t>& results,
                                   v1::Line& line) {
  const auto conditions_at = [&](size_t point) {
    return store::ConditionsOfResult(database, results[point]);
  };
  ABSL_ASSIGN_OR_RETURN(const auto steps, FindConditionsSteps(results.size(), conditions_at));
  for (const ConditionsStep& step : steps) {
    v1::EnvironmentChange& change = *line.add_environment_changes();
    change.set_commit(line.commits(static_cast<int>(step.point)));
    change.set_cause(CauseOf(step.changes));
    change.mutable_conditions()->Assign(step.changes.begin(), step.changes.end());
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Line> MakeLine(Database& database, const Draft& draft, const std::string& metric,
                                  const std::vector<CommitOrder>& commits) {
  v1::Line line;
  *line.mutable_series() = draft.series;
  ABSL_RETURN_IF_ERROR(
      AddEnvironmentChanges(database, AddPoints(draft.values, commits, line), line));
  for (const auto& [commit, failure] : draft.failures) {
    if (const std::optional<uint32_t> index = IndexOf(commit, commits)) {
      *line.add_failures() = failure;
      line.mutable_failures()->rbegin()->set_commit(*index);
    }
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Change> changes,
                        store::ChangesOfSeries(database, draft.series.id(), metric,
                                               {commits.front().first, commits.back().first}));
  line.mutable_changes()->Assign(changes.begin(), changes.end());
  return line;
}

absl::StatusOr<size_t> CountUnexamined(Database& database, const std::string& project,
                                       const std::vector<Draft>& drafts) {
  v1::SeriesFilter all;
  all.set_project(project);
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> stale, store::StaleSeries(database, all));
  return std::ranges::count_if(drafts, [&](const Draft& draft) {
    return std::ranges::find(stale, draft.series.id()) != stale.end();
  });
}

}  // namespace

absl::StatusOr<v1::GetPointsResponse> GetPoints(Database& database,
                                                const v1::GetPointsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<store::LiveSeries> chosen, Choose(database, request));
  const store::TrendScope scope{store::TimeRangeOf(request),
                                request.series_ids().empty() ? request.series().branch() : ""};
  std::string metric = request.metric().empty() ? std::string(kSpeedup) : request.metric();
  ABSL_ASSIGN_OR_RETURN(Drafts drafts, ReadDrafts(database, chosen, scope, metric));
  if (request.metric().empty() && !drafts.metrics.empty() && !drafts.metrics.contains(metric)) {
    metric = *drafts.metrics.begin();
    ABSL_ASSIGN_OR_RETURN(drafts, ReadDrafts(database, chosen, scope, metric));
  }
  v1::GetPointsResponse response;
  response.set_metric(metric);
  if (const auto higher = HigherIsBetter(metric)) response.set_higher_is_better(*higher);
  response.mutable_metrics()->Assign(drafts.metrics.begin(), drafts.metrics.end());
  response.set_more_series(drafts.more);

  ABSL_ASSIGN_OR_RETURN(const store::CommitKey unnamed,
                        store::UnnamedCommit(database, request.series().project()));
  for (Draft& draft : drafts.lines) LeaveOutUnlessAlone(unnamed, draft);
  std::vector<CommitOrder> commits = CommitsOf(drafts.lines);
  response.set_more_commits(commits.size() > kMaxCommits);
  if (response.more_commits()) commits.erase(commits.begin(), commits.end() - kMaxCommits);
  ABSL_ASSIGN_OR_RETURN(*response.mutable_commits(), store::GetCommitColumns(database, commits));
  for (const Draft& draft : drafts.lines) {
    ABSL_ASSIGN_OR_RETURN(*response.add_lines(), MakeLine(database, draft, metric, commits));
  }
  ABSL_ASSIGN_OR_RETURN(const size_t unexamined,
                        CountUnexamined(database, request.series().project(), drafts.lines));
  response.set_unexamined_series(unexamined);
  return response;
}

}  // namespace tandem::dashboard
