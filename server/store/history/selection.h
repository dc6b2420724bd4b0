// From a query's filters to the series and commits that they choose.

#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

// SQL that holds if the commit `c` is no part of the trend of the series `s`.
inline constexpr std::string_view kOutOfTrend =
    "(c.pull_request OR (c.branch != c.trunk AND s.branch IN ('', c.trunk)))";

std::string ProjectOrDefault(const std::string& project);

// A glob with * and ? as SQLite's GLOB takes it. An empty one matches everything.
std::string GlobPattern(std::string_view glob);

// Keys as SQL takes them, through json_each.
std::string JsonList(const std::vector<int64_t>& keys);

absl::StatusOr<std::vector<int64_t>> ListKeys(Database& database, std::string_view sql,
                                              Params params);

// A JsonList, or '' for all. A series without a branch is in it whatever the filter's branch, as
// its commits may be on that.
absl::StatusOr<std::string> ChooseSeries(Database& database, const v1::SeriesFilter& filter);

struct ChosenCommits {
  // Bounds of sort_time, both included.
  int64_t earliest = std::numeric_limits<int64_t>::min();
  int64_t latest = std::numeric_limits<int64_t>::max();
  // A JsonList, or '' for all within the bounds.
  std::string keys;
  // The filter named one commit, though perhaps an unknown one.
  bool single = false;
};

absl::StatusOr<ChosenCommits> ChooseCommits(Database& database, const std::string& project,
                                            const v1::CommitFilter& filter);

// Oldest first, and each once.
absl::StatusOr<std::vector<int64_t>> InOrder(Database& database,
                                             const std::vector<int64_t>& commits);

struct StoredSeries {
  v1::Series series;
  // As in SeriesAtCommit.
  std::string likeness;
  std::string candidate;
};

absl::StatusOr<StoredSeries> GetSeries(Database& database, int64_t key);

// Where a page ended: a commit's sort_time and key, and a result's key.
struct PageToken {
  int64_t sort_time = 0;
  int64_t commit = 0;
  int64_t result = 0;

  // An empty token stands before the first row.
  static absl::StatusOr<PageToken> Parse(const std::string& token, bool oldest_first = false);
  std::string ToString() const;
};

}  // namespace tandem::store
