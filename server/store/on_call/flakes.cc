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
#include "server/store/scheduling/job_columns.h"

namespace tandem::store {
namespace {

constexpr absl::Duration kDefaultPeriod = absl::Hours(30 * 24);
constexpr int64_t kMaxFailures = 40'000;
// For the rest of the search, in the time that it takes to read one entry of an index.
constexpr int64_t kBudget = 600'000;
constexpr int64_t kCostOfQuery = 30;
constexpr int64_t kCostOfRun = 100;
constexpr size_t kMaxRows = 1000;
constexpr int kJobsInRow = 3;

// A job that fails early does not know its batch size or shape, and so is in another series than
// its passes. A family is the series that differ in nothing else.
struct Kin {
  // 0 if it is of another project, or imported.
  int64_t family = 0;
  int64_t batch_size = 0;
  std::string shape;

  bool MayBeFailureOf(const Kin& other) const {
    return (batch_size == 0 || batch_size == other.batch_size) &&
           (shape.empty() || shape == other.shape);
  }
};

// A commit that has failures. Results without a commit come from any state of the code, so there
// each job stands alone.
struct Occasion {
  CommitKey commit = 0;
  JobKey job = 0;
  int64_t newest_failure_time = 0;
  // By family.
  std::map<int64_t, std::set<const Kin*>> failed;
  std::set<int64_t> failures;
};

struct Sighting {
  int64_t result = 0;
  int64_t series = 0;
  JobRun run;
  std::string job_id;
};

struct Evidence {
  std::set<const Occasion*> occasions;
  std::vector<Sighting> sightings;
};

class Search {
 public:
  Search(Database& database, std::string project, bool with_pull_requests)
      : database_(database), project_(std::move(project)), with_pulls_(with_pull_requests) {}

  // `chosen` is as ChooseSeries gives it.
  absl::StatusOr<Flakes> Find(const std::string& chosen, int64_t since, size_t limit);

 private:
  absl::StatusOr<const Kin*> KinOf(int64_t series);
  absl::Status NoteFailure(const Row& row);
  absl::Status Examine(const Occasion& occasion);
  // The results must be of one family.
  absl::Status Compare(const Occasion& occasion, const std::vector<int64_t>& results);
  absl::StatusOr<v1::FlakySeries> Describe(int64_t series, Evidence& evidence);
  absl::Status Rank(size_t limit);

  Database& database_;
  const std::string project_;
  const bool with_pulls_;
  int64_t budget_ = kBudget;
  std::unordered_map<int64_t, Kin> kin_;
  std::unordered_map<std::string, int64_t> families_;
  // Whether each has an id; absent for a pull request that is left out.
  std::unordered_map<CommitKey, std::optional<int64_t>> commits_;
  std::map<std::pair<CommitKey, JobKey>, Occasion> occasions_;
  std::vector<const Occasion*> newest_first_;
  // By the series of the passes.
  std::map<int64_t, Evidence> evidence_;
  Flakes flakes_;
};

absl::StatusOr<const Kin*> Search::KinOf(int64_t series) {
  const auto [entry, is_new] = kin_.try_emplace(series);
  Kin& kin = entry->second;
  if (!is_new) return &kin;
  budget_ -= kCostOfQuery;
  ABSL_RETURN_IF_ERROR(database_.ForEach(
      R"(SELECT model, batch_size, shape,
                json_array(model, dtype, mode, device_name, device_partition, threads,
                           replace(method, ?, ''), baseline, backend, backend_definition,
                           environment, branch)
         FROM series WHERE id = ? AND project = ? AND last_import IS NULL)",
      // A run that fails early has not found out whether it needs fallback_random.
      {kFallbackRandomSuffix, series, project_}, [&](const Row& row) {
        // A sweep passes or fails as a whole, and its cases are no twins of that.
        const std::string key = absl::StrCat(row.Text(3), IsSweep(row.Text(0)) ? row.Text(2) : "");
        kin = {families_.try_emplace(key, series).first->second, row.Int(1), row.Text(2)};
        return absl::OkStatus();
      }));
  return &kin;
}

absl::Status Search::NoteFailure(const Row& row) {
  ABSL_ASSIGN_OR_RETURN(const Kin* kin, KinOf(row.Int(2)));
  if (kin->family == 0) return absl::OkStatus();
  const CommitKey commit = row.Int(3);
  const auto [named, is_new_commit] = commits_.try_emplace(commit);
  if (is_new_commit) {
    ABSL_ASSIGN_OR_RETURN(
        named->second,
        database_.FindInt("SELECT sha != '' FROM commits WHERE id = ? AND pull_request <= ?",
                          {commit, with_pulls_}));
  }
  if (!named->second) return absl::OkStatus();
  const JobKey job = *named->second != 0 ? 0 : row.Int(4);
  const auto [entry, is_new] =
      occasions_.try_emplace(std::pair(commit, job), Occasion{commit, job, row.Int(1)});
  if (is_new) newest_first_.push_back(&entry->second);
  entry->second.failed[kin->family].insert(kin);
  entry->second.failures.insert(row.Int(0));
  return absl::OkStatus();
}

absl::Status Search::Examine(const Occasion& occasion) {
  std::map<int64_t, std::vector<int64_t>> by_family;
  const auto gather = [&](const Row& row) -> absl::Status {
    if (--budget_ <= 0) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(const Kin* kin, KinOf(row.Int(1)));
    const auto failed = occasion.failed.find(kin->family);
    if (failed != occasion.failed.end() && std::ranges::any_of(failed->second, [&](const Kin* one) {
          return one->MayBeFailureOf(*kin);
        })) {
      by_family[kin->family].push_back(row.Int(0));
    }
    return absl::OkStatus();
  };
  budget_ -= kCostOfQuery;
  ABSL_RETURN_IF_ERROR(
      occasion.job != 0
          ? database_.ForEach(
                absl::StrCat("SELECT id, series_id FROM results WHERE id IN ", kResultsOfJob),
                {occasion.job}, gather)
          : database_.ForEach(
                "SELECT id, series_id FROM results WHERE commit_id = ? ORDER BY id DESC LIMIT ?",
                {occasion.commit, kBudget / 2}, gather));
  for (const auto& [family, results] : by_family) {
    if (std::ranges::all_of(results, [&](int64_t id) { return occasion.failures.contains(id); })) {
      continue;
    }
    ABSL_RETURN_IF_ERROR(Compare(occasion, results));
  }
  return absl::OkStatus();
}

absl::Status Search::Compare(const Occasion& occasion, const std::vector<int64_t>& results) {
  std::map<std::tuple<JobIdentity, std::string, std::string>, std::vector<Sighting>> by_settings;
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
    // The last column tells a user's file from its mended self.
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
  const auto failed = [](const Sighting& sighting) { return sighting.run.failed; };
  for (const auto& [settings, sightings] : by_settings) {
    const auto pass = std::ranges::find_if_not(sightings, failed);
    if (pass == sightings.end() || std::ranges::none_of(sightings, failed)) continue;
    Evidence& evidence = evidence_[pass->series];
    evidence.occasions.insert(&occasion);
    evidence.sightings.insert(evidence.sightings.end(), sightings.begin(), sightings.end());
    for (const Sighting& sighting : sightings) flakes_.series.insert(sighting.series);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FlakySeries> Search::Describe(int64_t series, Evidence& evidence) {
  std::vector<Sighting>& sightings = evidence.sightings;
  std::ranges::sort(sightings, {}, &Sighting::result);
  std::vector<JobRun> runs;
  runs.reserve(sightings.size());
  for (const Sighting& sighting : sightings) runs.push_back(sighting.run);
  ABSL_ASSIGN_OR_RETURN(const WorkerRecord record, RecordOfSuspect(database_, runs));
  v1::FlakySeries row = SummarizeFlakyRuns(runs, record);
  row.set_flaky_commits(evidence.occasions.size());
  ABSL_ASSIGN_OR_RETURN(const StoredSeries stored, GetSeries(database_, series));
  *row.mutable_series() = stored.series;

  std::erase_if(sightings, [](const Sighting& sighting) { return !sighting.run.failed; });
  std::ranges::reverse(sightings);
  std::set<std::string> named;
  for (const Sighting& failure : sightings) {
    if (row.job_ids_size() < kJobsInRow && named.insert(failure.job_id).second) {
      row.add_job_ids(failure.job_id);
    }
  }
  v1::Result newest;
  ABSL_RETURN_IF_ERROR(database_.ForEach(
      R"(SELECT c.sha, r.record_time, r.detail FROM results r JOIN commits c ON c.id = r.commit_id
         WHERE r.id = ?)",
      {sightings.front().result}, [&](const Row& found) {
        row.set_commit(found.Text(0));
        row.set_last_failure_time(found.Int(1));
        return found.Parse(2, newest);
      }));
  row.set_error_kind(newest.error().kind());
  return row;
}

absl::Status Search::Rank(size_t limit) {
  std::vector<std::tuple<size_t, int64_t, int64_t>> order;
  order.reserve(evidence_.size());
  for (const auto& [series, evidence] : evidence_) {
    order.emplace_back(
        evidence.occasions.size(),
        std::ranges::count_if(evidence.sightings, [](const auto& one) { return one.run.failed; }),
        series);
  }
  std::ranges::sort(order, std::greater());
  flakes_.ranking.set_total(order.size());
  order.resize(std::min(order.size(), limit));
  for (const auto& [commits, failures, series] : order) {
    ABSL_ASSIGN_OR_RETURN(*flakes_.ranking.add_rows(), Describe(series, evidence_.at(series)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Flakes> Search::Find(const std::string& chosen, int64_t since, size_t limit) {
  v1::ListFlakySeriesResponse& ranking = flakes_.ranking;
  ranking.set_since(since);
  int64_t failures = 0;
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
  for (const Occasion* occasion : newest_first_) {
    ABSL_RETURN_IF_ERROR(Examine(*occasion));
    if (budget_ > 0) continue;
    ranking.set_since(occasion->newest_failure_time);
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
  return Search(database, ProjectOrDefault(request.series().project()), with_pull_requests)
      .Find(
          chosen,
          request.has_since() ? request.since() : absl::ToUnixMicros(absl::Now() - kDefaultPeriod),
          request.limit() == 0 ? kMaxRows : std::min<size_t>(request.limit(), kMaxRows));
}

}  // namespace tandem::store
