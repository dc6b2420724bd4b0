// Stores holds: the workers that are drained or quarantined.

#pragma once

#include <map>
#include <string>

#include "core/worker_health/worker_key.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// The holds by WorkerKey.
using Holds = std::map<std::string, v1::WorkerStatus>;

namespace store {

// Sets the worker's hold, or lifts the hold if `state` is ACTIVE.
absl::Status SetHold(Database& database, const v1::Worker& worker, v1::WorkerState state,
                     const std::string& reason, const std::string& set_by);
absl::StatusOr<Holds> AllHolds(Database& database);

}  // namespace store
}  // namespace tandem
