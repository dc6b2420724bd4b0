// Series that have both passed and failed at one commit. The search starts from the newest
// failures and has a budget, so it takes no longer as the history grows.

#pragma once

#include <cstdint>
#include <set>

#include "server/store/database/sqlite.h"
#include "tandem/v1/on_call.pb.h"

namespace tandem::store {

struct Flakes {
  v1::ListFlakySeriesResponse ranking;
  // Of their passes and of their failures, whatever the limit.
  std::set<int64_t> series;
};

absl::StatusOr<Flakes> FindFlakes(Database& database, const v1::ListFlakySeriesRequest& request,
                                  bool with_pull_requests = false);

}  // namespace tandem::store
