// Finds the series that have both passed and failed at one commit. The search starts at the newest
// failures and has a budget, so it does not slow down as the history grows.

#pragma once

#include <cstdint>
#include <set>

#include "server/store/database/sqlite.h"
#include "tandem/v1/on_call.pb.h"

namespace tandem::store {

struct Flakes {
  v1::ListFlakySeriesResponse ranking;
  // The series of all flaky passes and failures, even beyond the request's limit.
  std::set<int64_t> series;
};

absl::StatusOr<Flakes> FindFlakes(Database& database, const v1::ListFlakySeriesRequest& request,
                                  bool with_pull_requests = false);

}  // namespace tandem::store
