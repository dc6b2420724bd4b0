#pragma once

#include <string>

#include "absl/status/status.h"
#include "client/cli/connection/connection.h"

namespace tandem {

// Queues again those of a batch's jobs that were cancelled or that the service failed to run. A
// job's own failure stands, or retrying a CI step would be a way to wash it out.
absl::Status ResumeBatch(Connection& connection, const std::string& batch_id);

}  // namespace tandem
