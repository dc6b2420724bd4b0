// Workers that are drained or quarantined.

#pragma once

#include <map>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// By HoldKeyOf.
using Holds = std::map<std::string, v1::WorkerStatus>;

// A GPU stays on hold when a new pod or Slurm job brings another worker for it.
std::string HoldKeyOf(const v1::Worker& worker);

namespace store {

// ACTIVE lifts it.
absl::Status SetHold(Database& database, const v1::Worker& worker, v1::WorkerState state,
                     const std::string& reason, const std::string& set_by);
absl::StatusOr<Holds> AllHolds(Database& database);

}  // namespace store
}  // namespace tandem
