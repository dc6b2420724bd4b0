// Batches, alerts and sweeps, as lists show them.

#pragma once

#include <cstddef>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ListBatchesResponse> ListBatches(Database& database,
                                                    const v1::ListBatchesRequest& request);

// From the changes that have been found so far.
absl::StatusOr<v1::ListAlertsResponse> ListAlerts(Database& database,
                                                  const v1::ListAlertsRequest& request);

// The jobs that the request chooses, latest first.
absl::StatusOr<std::vector<v1::Job>> ListSweeps(Database& database,
                                                const v1::GetCurvesRequest& request, size_t limit);

}  // namespace tandem::store
