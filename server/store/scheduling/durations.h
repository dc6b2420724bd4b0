// How long jobs have taken.

#pragma once

#include <optional>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/job.pb.h"

namespace tandem::store {

// Jobs of one kind take about as long as each other.
std::string KindOf(const v1::JobSpec& job);

absl::Status RecordDuration(Database& database, const std::string& kind, double seconds);
absl::StatusOr<std::optional<double>> ExpectedSeconds(Database& database, const std::string& kind);
// Over all kinds.
absl::StatusOr<std::optional<double>> TypicalSeconds(Database& database);

}  // namespace tandem::store
