// Stores bisections, and looks up the commits and the job that a bisection starts from.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/store/database/sqlite.h"
#include "server/store/history/commits.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem::store {

// The values of BisectionRecord::origin, which says what started a bisection.
inline constexpr std::string_view kOriginUser = "asked";
inline constexpr std::string_view kOriginConfirmation = "confirmation";
inline constexpr std::string_view kOriginAutomatic = "automatic";

// The commit at which a series' change begins, and the range (`after`, `last`] within which later
// results may still move that commit.
struct ChangeBounds {
  CommitKey commit = 0;
  CommitKey after = 0;
  CommitKey last = 0;
};

// A row of the table of bisections, with its plan.
struct BisectionRecord {
  v1::Bisection bisection;
  v1::BisectionPlan plan;
  std::string origin{kOriginUser};
  // The batch that the bisection is waiting for. Empty once the bisection has ended.
  std::string batch_id;
  // The alert's change, and its slowdown as a fraction. These two are written but not read back.
  std::optional<ChangeBounds> alert;
  double alert_slowdown = 0;
};

absl::Status InsertBisection(Database& database, const BisectionRecord& record);
absl::Status UpdateBisection(Database& database, const BisectionRecord& record);
absl::StatusOr<BisectionRecord> GetBisectionRecord(Database& database, const std::string& id);

absl::StatusOr<v1::Bisection> GetBisection(Database& database, const std::string& id);
// Returns a page of bisections, without those that only confirm an alert.
absl::StatusOr<v1::ListBisectionsResponse> ListBisections(Database& database,
                                                          const v1::ListBisectionsRequest& request);

struct RunningBisection {
  std::string id;
  std::string origin;
  // True if every job of the batch that the bisection is waiting for has ended.
  bool batch_ended = false;
};

absl::StatusOr<std::vector<RunningBisection>> RunningBisections(Database& database);

// Returns the commits from `good` to `bad`, by following stored parents. Returns
// FAILED_PRECONDITION if the parents do not reach `good` within `max_commits` commits.
absl::StatusOr<std::vector<v1::Commit>> CommitsBetween(Database& database,
                                                       const std::string& project, CommitKey good,
                                                       CommitKey bad, size_t max_commits);

struct JobOfSeries {
  JobKey key = 0;
  // The job, with the result of the series' case in place of its whole result.
  v1::Job job;
};

// Returns the series' job at the commit with this id or prefix, or else its latest job.
absl::StatusOr<JobOfSeries> FindJobOfSeries(Database& database, int64_t series,
                                            const std::string& commit);

}  // namespace tandem::store
