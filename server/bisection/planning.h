// From a request or an alert to a search that is ready to begin. These only read.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/store/bisection/alert_follow_ups.h"
#include "server/store/bisection/bisections.h"

namespace tandem {

struct PlannedSearch {
  // Of its bisection, only the project, the series and the alert are set.
  store::Search search;
  google::protobuf::RepeatedPtrField<v1::File> files;
  // Its job is a stored one that ran in the build of its commit.
  bool was_built = false;
};

absl::StatusOr<PlannedSearch> PlanSearch(Database& database,
                                         const v1::StartBisectionRequest& request);

// The change must be a slowdown. FAILED_PRECONDITION if there is nothing to run.
absl::StatusOr<PlannedSearch> PlanConfirmation(Database& database,
                                               const store::StoredChange& slowdown);
absl::StatusOr<PlannedSearch> PlanAutomaticSearch(Database& database,
                                                  const store::StoredChange& slowdown);

}  // namespace tandem
