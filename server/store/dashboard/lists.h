// Reads the dashboard's lists of batches, alerts and sweeps.

#pragma once

#include <cstddef>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ListBatchesResponse> ListBatches(Database& database,
                                                    const v1::ListBatchesRequest& request);

// Lists alerts from the changes that have been found so far, and examines no series.
absl::StatusOr<v1::ListAlertsResponse> ListAlerts(Database& database,
                                                  const v1::ListAlertsRequest& request);

// Returns the sweep jobs that match the request, latest first.
absl::StatusOr<std::vector<v1::Job>> ListSweeps(Database& database,
                                                const v1::GetCurvesRequest& request, size_t limit);

}  // namespace tandem::store
