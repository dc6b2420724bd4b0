#include "server/store/on_call/flakes.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "core/batch/vocabulary.h"
#include "core/job/job_identity.h"
#include "core/timing/method.h"
#include "core/worker_health/worker_key.h"
#include "server/store/history/commits.h"
#include "server/store/history/selection.h"
#include "server/store/on_call/verdicts.h"
#include "server/store/scheduling/job_views.h"

namespace tandem::store {
namespace {

constexpr absl::Duration kDefaultPeriod = absl::Hours(30 * 24);
constexpr int64_t kMaxFailures = 40'000;
// The work budget of the search. One unit is the time to read one entry of an index.
constexpr int64_t kBudget = 600'000;
constexpr int64_t kCostOfQuery = 30;
constexpr int64_t kCostOfRun = 100;
constexpr size_t kMaxRows = 1000;
constexpr int kJobsInRow = 3;

// A job that fails early does not know its batch size or shape, so the failure is in another series
// than the job's passes. A family is a group of series that differ only in those two fields.
struct SeriesInfo {
  // 0 for a series that is imported or belongs to another project.
  int64_t family = 0;
  int64_t batch_size = 0;
  std::string shape;

  bool MayBeFailureOf(const SeriesInfo& other) const {
    return (batch_size == 0 || batch_size == other.batch_size) &&
           (shape.empty() || shape == other.shape);
  }
};

// A commit that has failures. Results without a commit may come from any state of the code, so
// each such job counts as a commit of its own.
struct FailingCommit {
  CommitKey commit = 0;
  JobKey job = 0;
  int64_t newest_failure_time = 0;
  // The series that failed, by family.
  std::map<int64_t, std::set<const SeriesInfo*>> failed;
  std::set<int64_t> failures;
};

struct ResultRun {
  int64_t result = 0;
  int64_t series = 0;
  JobRun run;
  std::string job_id;
};

struct FlakyRuns {
  std::set<const FailingCommit*> commits;
  std::vector<ResultRun> result_runs;
};

class FlakeSearch {
 public:
  FlakeSearch(Database& database, std::string project, bool with_pull_requests)
      : database_(database),
        project_(std::move(project)),
        with_pull_requests_(with_pull_requests) {}

  // `chosen` is the result of ChooseSeries.
  absl::StatusOr<Flakes> Find(const std::string& chosen, int64_t since, size_t limit);

 private:
  absl::StatusOr<const SeriesInfo*> InfoOf(int64_t series);
  absl::Status NoteFailure(const Row& row);
  absl::Status FindPasses(const FailingCommit& failing);
  // Records the passes and failures that had equal settings. The results must be of one family.
  absl::Status Compare(const FailingCommit& failing, const std::vector<int64_t>& results);
  absl::StatusOr<v1::FlakySeries> Describe(int64_t series, FlakyRuns& flaky);
  absl::Status Rank(size_t limit);

  Database& database_;
  const std::string project_;
  const bool with_pull_requests_;
  int64_t budget_ = kBudget;
  std::unordered_map<int64_t, SeriesInfo> series_info_;
  std::unordered_map<std::string, int64_t> families_;
  // Whether each commit has a SHA. The value is absent for a pull request that is left out.
  std::unordered_map<CommitKey, std::optional<int64_t>> has_sha_;
  std::map<std::pair<CommitKey, JobKey>, FailingCommit> failing_commits_;
  std::vector<const FailingCommit*> newest_first_;
  // The flakes found, by the series of their passes.
  std::map<int64_t, FlakyRuns> flaky_runs_;
  Flakes flakes_;
};

absl::StatusOr<const SeriesInfo*> FlakeSearch::InfoOf(int64_t series) {
  const auto [entry, is_new] = series_info_.try_emplace(series);
  SeriesInfo& info = entry->second;
  if (!is_new) return &info;
  budget_ -= kCostOfQuery;
  ABSL_RETURN_IF_ERROR(database_.ForEach(
      R"(SELECT model, batch_size, shape,
                json_array(model, dtype, mode, device_name, device_partition, threads,
                           replace(method, ?, ''), baseline, backend, backend_definition,
                           environment, branch)
         FROM series WHERE id = ? AND project = ? AND last_import IS NULL)",  // A run that fails
                                                                              // early has not found
                                                                              // out whether it
                                                                              // needs
                                                                              // fallback_random.
      {kFallbackRandomSuffix, series, project_}, [&](const Row& row) {
        // A sweep as a whole is not in a family with its cases.
        const std::string key = absl::StrCat(row.Text(3), IsSweep(row.Text(0)) ? row.Text(2) : "");
        info = {families_.try_emplace(key, series).first->second, row.Int(1), row.Text(2)};
      }));
  return &info;
}

absl::Status FlakeSearch::NoteFailure(const Row& row) {
  ABSL_ASSIGN_OR_RETURN(const SeriesInfo* info, InfoOf(row.Int(2)));
  if (info->family == 0) return absl::OkStatus();
  const CommitKey commit = row.Int(3);
  const auto [named, is_new_commit] = has_sha_.try_emplace(commit);
  if (is_new_commit) {
    ABSL_ASSIGN_OR_RETURN(
        named->second,
        database_.FindInt("SELECT sha != '' FROM commits WHERE id = ? AND pull_request <= ?",
                          {commit, with_pull_requests_}));
  }
  if (!named->second) return absl::OkStatus();
  const JobKey job = *named->second != 0 ? 0 : row.Int(4);
  const auto [entry, is_new] =
      failing_commits_.try_emplace(std::pair(commit, job), FailingCommit{commit, job, row.Int(1)});
  if (is_new) newest_first_.push_back(&entry->second);
  entry->second.failed[info->family].insert(info);
  entry->second.failures.insert(row.Int(0));
  return absl::OkStatus();
}

absl::Status FlakeSearch::FindPasses(const FailingCommit& failing) {
  std::map<int64_t, std::vector<int64_t>> by_family;
  const auto gather = [&](const Row& row) -> absl::Status {
    if (--budget_ <= 0) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const SeriesInfo* info, InfoOf(row.Int(1)));
    const auto failed = failing.failed.find(info->family);
    if (failed != failing.failed.end() &&
        std::ranges::any_of(failed->second,
                            [&](const SeriesInfo* one) { return one->MayBeFailureOf(*info); })) {
      by_family[info->family].push_back(row.Int(0));
    }
    return absl::OkStatus();
  };
  budget_ -= kCostOfQuery;
  ABSL_RETURN_IF_ERROR(
      failing.job != 0
          ? database_.ForEach(
                absl::StrCat("SELECT id, series_id FROM results WHERE id IN ", kResultsOfJob),
                {failing.job}, gather)
          : database_.ForEach(
                "SELECT id, series_id FROM results WHERE commit_id = ? ORDER BY id DESC LIMIT ?",
                {failing.commit, kBudget / 2}, gather));
  for (const auto& [family, results] : by_family) {
    if (std::ranges::all_of(results, [&](int64_t id) { return failing.failures.contains(id); })) {
      continue;
    }
    ABSL_RETURN_IF_ERROR(Compare(failing, results));
  }
  return absl::OkStatus();
}

absl::Status FlakeSearch::Compare(const FailingCommit& failing,
                                  const std::vector<int64_t>& results) {
  std::map<std::tuple<JobIdentity, std::string, std::string>, std::vector<ResultRun>> by_settings;
  const auto read = [&](const Row& row) -> absl::Status {
    v1::Worker worker;
    v1::JobSpec spec;
    ABSL_RETURN_IF_ERROR(row.Parse(4, worker));
    ABSL_RETURN_IF_ERROR(row.Parse(5, spec));
    by_settings[{JobIdentity::Of(spec, worker.device()), PassConditions(spec), row.Text(8)}]
        .push_back({.result = row.Int(0),
                    .series = row.Int(1),
                    .run = {.worker_key = WorkerKey(worker),
                            .worker_name = worker.name(),
                            .failed = row.Int(3) != 0,
                            .attempt = row.Int(2)},
                    .job_id = JobIdAt(row, 6)});
    return absl::OkStatus();
  };
  for (const int64_t result : results) {
    budget_ -= kCostOfRun;
    if (budget_ <= 0) break;
    // The last column tells a user's broken file from the fixed version.
    ABSL_RETURN_IF_ERROR(database_.ForEach(
        R"(SELECT r.id, r.series_id, a.id, r.status = 'failed', a.worker, a.spec, b.public_id,
                  j.position,
                  (SELECT group_concat(digest) FROM batch_files
                   WHERE batch_id = b.id AND instr(s.model || s.backend_definition, name))
           FROM results r JOIN series s ON s.id = r.series_id
           JOIN attempts a ON a.id = r.attempt_id JOIN jobs j ON j.id = r.job_id
           JOIN batches b ON b.id = j.batch_id
           WHERE r.id = ? AND r.status != 'skipped' AND r.purpose IN ('benchmark', 'summary')
             AND NOT EXISTS (
               SELECT 1 FROM invalid_results x JOIN invalidations i ON i.id = x.invalidation_id
               WHERE x.result_id = r.id AND i.state = 'active'))",
        {result}, read));
  }
  const auto failed = [](const ResultRun& result_run) { return result_run.run.failed; };
  for (const auto& [settings, result_runs] : by_settings) {
    const auto pass = std::ranges::find_if_not(result_runs, failed);
    if (pass == result_runs.end() || std::ranges::none_of(result_runs, failed)) continue;
    FlakyRuns& flaky = flaky_runs_[pass->series];
    flaky.commits.insert(&failing);
    flaky.result_runs.insert(flaky.result_runs.end(), result_runs.begin(), result_runs.end());
    for (const ResultRun& result_run : result_runs) flakes_.series.insert(result_run.series);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FlakySeries> FlakeSearch::Describe(int64_t series, FlakyRuns& flaky) {
  std::vector<ResultRun>& result_runs = flaky.result_runs;
  std::ranges::sort(result_runs, {}, &ResultRun::result);
  std::vector<JobRun> runs;
  runs.reserve(result_runs.size());
  for (const ResultRun& result_run : result_runs) runs.push_back(result_run.run);
  ABSL_ASSIGN_OR_RETURN(const WorkerRecord record, RecordOfSuspect(database_, runs));
  v1::FlakySeries row = SummarizeFlakyRuns(runs, record);
  row.set_flaky_commits(flaky.commits.size());
  ABSL_ASSIGN_OR_RETURN(const StoredSeries stored, GetSeries(database_, series));
  *row.mutable_series() = stored.series;

  std::erase_if(result_runs, [](const ResultRun& result_run) { return !result_run.run.failed; });
  std::ranges::reverse(result_runs);
  std::set<std::string> named;
  for (const ResultRun& failure : result_runs) {
    if (row.job_ids_size() < kJobsInRow && named.insert(failure.job_id).second) {
      row.add_job_ids(failure.job_id);
    }
  }
  v1::Result newest;
  ABSL_RETURN_IF_ERROR(database_.ForEach(
      R"(SELECT c.sha, r.record_time, r.detail FROM results r JOIN commits c ON c.id = r.commit_id
         WHERE r.id = ?)",
      {result_runs.front().result}, [&](const Row& found) {
        row.set_commit(found.Text(0));
        row.set_last_failure_time(found.Int(1));
        return found.Parse(2, newest);
      }));
  row.set_error_kind(newest.error().kind());
  return row;
}

absl::Status FlakeSearch::Rank(size_t limit) {
  std::vector<std::tuple<size_t, int64_t, int64_t>> order;
  order.reserve(flaky_runs_.size());
  for (const auto& [series, flaky] : flaky_runs_) {
    order.emplace_back(
        flaky.commits.size(),
        std::ranges::count_if(flaky.result_runs, [](const auto& one) { return one.run.failed; }),
        series);
  }
  std::ranges::sort(order, std::greater());
  flakes_.ranking.set_total(order.size());
  order.resize(std::min(order.size(), limit));
  for (const auto& [commits, failures, series] : order) {
    ABSL_ASSIGN_OR_RETURN(*flakes_.ranking.add_rows(), Describe(series, flaky_runs_.at(series)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Flakes> FlakeSearch::Find(const std::string& chosen, int64_t since, size_t limit) {
  v1::ListFlakySeriesResponse& ranking = flakes_.ranking;
  ranking.set_since(since);
  int64_t failures = 0;
  // The index holds only failed results, in order of time.
  ABSL_RETURN_IF_ERROR(database_.ForEach(
      R"(SELECT id, record_time, series_id, commit_id, job_id FROM results INDEXED BY results_failed
         WHERE status = 'failed' AND attempt_id IS NOT NULL AND case_number = 0
           AND purpose IN ('benchmark', 'summary') AND record_time >= ?1
           AND (?2 = '' OR series_id IN (SELECT value FROM json_each(nullif(?2, ''))))
         ORDER BY record_time DESC LIMIT ?3)",
      {since, chosen, kMaxFailures}, [&](const Row& row) {
        if (ranking.truncated()) return absl::OkStatus();
        if (++failures == kMaxFailures || budget_ < kBudget / 2) {
          ranking.set_since(row.Int(1));
          ranking.set_truncated(true);
        }
        return NoteFailure(row);
      }));
  for (const FailingCommit* failing : newest_first_) {
    ABSL_RETURN_IF_ERROR(FindPasses(*failing));
    if (budget_ > 0) continue;
    ranking.set_since(failing->newest_failure_time);
    ranking.set_truncated(true);
    break;
  }
  ABSL_RETURN_IF_ERROR(Rank(limit));
  return std::move(flakes_);
}

}  // namespace

absl::StatusOr<Flakes> FindFlakes(Database& database, const v1::ListFlakySeriesRequest& request,
                                  bool with_pull_requests) {
  ABSL_ASSIGN_OR_RETURN(const std::string chosen, ChooseSeries(database, request.series()));
  return FlakeSearch(database, ProjectOrDefault(request.series().project()), with_pull_requests)
      .Find(
          chosen,
          request.has_since() ? request.since() : absl::ToUnixMicros(absl::Now() - kDefaultPeriod),
          request.limit() == 0 ? kMaxRows : std::min<size_t>(request.limit(), kMaxRows));
}

}  // namespace tandem::store
