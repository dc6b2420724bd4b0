// What there is to choose from: projects, series and commits that have results.

#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/history/commits.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem::store {

// Bounds of sort_time, both included.
struct TimeRange {
  int64_t earliest = 0;
  int64_t latest = 0;
};

// From a request that has `since` and `until`.
template <typename Request>
TimeRange TimeRangeOf(const Request& request) {
  return {request.has_since() ? request.since() : INT64_MIN,
          request.has_until() ? request.until() - (request.until() > INT64_MIN) : INT64_MAX};
}

struct LiveSeries {
  int64_t key = 0;
  // The result that was stored last.
  int64_t last_result = 0;
  // That result's commit is in the trend.
  bool in_trend = false;
  // It grows with every job and every import.
  int64_t revision = 0;
};

// Those that match and have a result that history shows, by model and backend.
absl::StatusOr<std::vector<LiveSeries>> ListLiveSeries(Database& database,
                                                       const v1::SeriesFilter& filter);
// The same among those of a JsonList, or of the whole project if that is ''.
absl::StatusOr<std::vector<LiveSeries>> ListLiveSeries(Database& database,
                                                       const std::string& project,
                                                       const std::string& keys);

absl::StatusOr<v1::PlacedCommit> GetPlacedCommit(Database& database, CommitKey key);

absl::StatusOr<v1::GetFacetsResponse> GetFacets(Database& database,
                                                const v1::GetFacetsRequest& request);
absl::StatusOr<v1::ListSeriesResponse> ListSeries(Database& database,
                                                  const v1::ListSeriesRequest& request);
absl::StatusOr<v1::ListCommitsResponse> ListCommits(Database& database,
                                                    const v1::ListCommitsRequest& request);

// `asked`, within `most`; or `usual` if that is 0.
inline uint32_t LimitOf(uint32_t asked, uint32_t usual, uint32_t most) {
  return asked == 0 ? usual : std::min(asked, most);
}

}  // namespace tandem::store
