// Stores how long jobs have taken, for ordering the queue and for forecasts.

#pragma once

#include <optional>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/job.pb.h"

namespace tandem::store {

// Returns a key that is the same for jobs that take about equally long.
std::string KindOf(const v1::JobSpec& job);

absl::Status RecordDuration(Database& database, const std::string& kind, double seconds);
absl::StatusOr<std::optional<double>> ExpectedSeconds(Database& database, const std::string& kind);
// Returns the mean duration over all kinds, or nullopt if no duration is stored.
absl::StatusOr<std::optional<double>> TypicalSeconds(Database& database);

}  // namespace tandem::store
