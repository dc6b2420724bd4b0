// Many results at once, for trends.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/history/trend.h"
#include "server/store/database/sqlite.h"
#include "server/store/history/catalogue.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem::store {

// Which of a series' commits to take.
struct TrendScope {
  TimeRange times;
  // As in a SeriesFilter.
  std::string branch;
  bool with_pull_requests = false;
};

// The row that stands for all that ran without a commit, or 0. It has no place in the order, so it
// is shown only where there is nothing else.
absl::StatusOr<CommitKey> UnnamedCommit(Database& database, const std::string& project);

// Quick, as it reads no result. So a commit comes once for each, even if that does not count.
absl::StatusOr<std::vector<CommitOrder>> CommitsOfSeries(Database& database, int64_t series,
                                                         const TrendScope& scope);

// In any scope, and whether or not they count.
absl::StatusOr<int64_t> CountResults(Database& database, int64_t series);

// The valid results that these series have at a commit, without what their series says.
absl::Status ForEachRecordAt(Database& database, CommitKey commit,
                             const std::vector<int64_t>& series,
                             absl::FunctionRef<void(int64_t series, v1::Record record)> visit);

struct Reading {
  CommitOrder commit;
  int64_t result = 0;
  // Empty for an imported one.
  std::string job_id;
};

// A series' valid results, in no order. Their records have the figures that trends follow, and a
// timing of what the harness found wrong is a failure.
absl::Status ForEachReading(Database& database, const v1::Series& series, const TrendScope& scope,
                            absl::FunctionRef<void(const Reading&, const v1::Record&)> visit);

// `commits` come in order.
absl::StatusOr<v1::CommitColumns> GetCommitColumns(Database& database,
                                                   const std::vector<CommitOrder>& commits);

// As found so far, oldest first, and without their series.
absl::StatusOr<std::vector<v1::Change>> ChangesOfSeries(Database& database, int64_t series,
                                                        const std::string& metric,
                                                        const TimeRange& times);

}  // namespace tandem::store
