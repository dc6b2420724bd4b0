// Searches for commits, and what they start from.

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

// Values of Search::origin.
inline constexpr std::string_view kAsked = "asked";
inline constexpr std::string_view kAlertConfirmation = "confirmation";
inline constexpr std::string_view kAutomatic = "automatic";

// Where a series' change begins, and between which commits later results may yet move it.
struct ChangePlace {
  CommitKey commit = 0;
  CommitKey after = 0;
  CommitKey last = 0;
};

struct Search {
  v1::Bisection bisection;
  v1::BisectionPlan plan;
  std::string origin{kAsked};
  // The batch that it waits for; empty once it has ended.
  std::string batch_id;
  // Only written: the change that it is about, and that one's size as a fraction.
  std::optional<ChangePlace> alert;
  double alert_slowdown = 0;
};

absl::Status InsertSearch(Database& database, const Search& search);
absl::Status UpdateSearch(Database& database, const Search& search);
absl::StatusOr<Search> GetSearch(Database& database, const std::string& id);

absl::StatusOr<v1::Bisection> GetBisection(Database& database, const std::string& id);
// Confirmations are left out.
absl::StatusOr<v1::ListBisectionsResponse> ListBisections(Database& database,
                                                          const v1::ListBisectionsRequest& request);

struct RunningSearch {
  std::string id;
  std::string origin;
  // Every job of its batch has ended.
  bool due = false;
};

absl::StatusOr<std::vector<RunningSearch>> RunningSearches(Database& database);

// From `good` to `bad`, by their stored parents. FAILED_PRECONDITION if those do not lead there
// within `most` commits.
absl::StatusOr<std::vector<v1::Commit>> LineOfCommits(Database& database,
                                                      const std::string& project, CommitKey good,
                                                      CommitKey bad, size_t most);

struct JobOfSeries {
  JobKey key = 0;
  // With the series' case as its whole result.
  v1::Job job;
};

// The one at the commit with this id or prefix, or else the latest.
absl::StatusOr<JobOfSeries> FindJobOfSeries(Database& database, int64_t series,
                                            const std::string& commit);

}  // namespace tandem::store
