// The changes found in each series, and what people have said of them.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/history/trend.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

// The series whose results, order or marks have changed since they were last examined.
absl::StatusOr<std::vector<int64_t>> StaleSeries(Database& database);
absl::StatusOr<std::vector<int64_t>> StaleSeries(Database& database,
                                                 const v1::SeriesFilter& filter);

struct Examination {
  int64_t series = 0;
  // The state of the series that was examined. 0 if there was no need.
  int64_t revision = 0;
  std::vector<FoundChange> changes;
};

// Only reads, and may take long.
absl::StatusOr<Examination> Examine(Database& database, int64_t series);
absl::Status SaveExamination(Database& database, const Examination& examination);

absl::StatusOr<v1::ListChangesResponse> ListChanges(Database& database,
                                                    const v1::ListChangesRequest& request);

absl::StatusOr<v1::MarkAlertResponse> MarkAlert(Database& database,
                                                const v1::MarkAlertRequest& request,
                                                const std::string& actor);

}  // namespace tandem::store
