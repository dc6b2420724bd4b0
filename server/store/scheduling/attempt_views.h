#pragma once

#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ListAttemptsResponse> ListAttempts(Database& database,
                                                      const std::string& job_id);

}  // namespace tandem::store
