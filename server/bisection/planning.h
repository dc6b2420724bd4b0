// Turns a request or an alert into a bisection that is ready to begin. Nothing here writes.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/store/bisection/alert_follow_ups.h"
#include "server/store/bisection/bisections.h"

namespace tandem {

struct PlannedBisection {
  // In `record.bisection`, only the project, the series and the alert's commit are set.
  store::BisectionRecord record;
  google::protobuf::RepeatedPtrField<v1::File> files;
  // True if the job to bisect is a stored job that ran in the build of its commit.
  bool was_built = false;
};

absl::StatusOr<PlannedBisection> PlanBisection(Database& database,
                                               const v1::StartBisectionRequest& request);

// These two plan the follow-ups of a slowdown: a paired run of its two ends, and a full bisection.
// They return FAILED_PRECONDITION if there is nothing to run.
absl::StatusOr<PlannedBisection> PlanConfirmation(Database& database,
                                                  const store::StoredChange& slowdown);
absl::StatusOr<PlannedBisection> PlanAutomaticBisection(Database& database,
                                                        const store::StoredChange& slowdown);

}  // namespace tandem
