// The methods of DashboardService that need more than one SQL query.

#pragma once

#include "absl/status/statusor.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem {

class Scheduler;

namespace dashboard {

absl::StatusOr<v1::GetOverviewResponse> GetOverview(Database& database,
                                                    const v1::GetOverviewRequest& request);
absl::StatusOr<v1::GetPointsResponse> GetPoints(Database& database,
                                                const v1::GetPointsRequest& request);
absl::StatusOr<v1::GetCurvesResponse> GetCurves(Database& database,
                                                const v1::GetCurvesRequest& request);

// Returns the queue's depths. The caller sets `embedded`.
v1::GetQueueResponse GetQueue(Scheduler& scheduler);

}  // namespace dashboard
}  // namespace tandem
