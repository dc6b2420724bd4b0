// Checks of what callers send, which need no state and so hold no lock.

#pragma once

#include "absl/status/status.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

// Also fills in defaults and spells words properly.
absl::Status Normalize(v1::SubmitBatchRequest& request);

// The jobs of a request that has been normalized.
std::vector<v1::JobSpec> JobsOf(const v1::SubmitBatchRequest& request);

inline constexpr uint32_t kMaxRerunTimes = 100;

absl::Status Check(const v1::Commit& commit);
absl::Status Check(const v1::RerunJobsRequest& request);
absl::Status Check(const v1::AcquireLeaseRequest& request);
absl::Status Check(const v1::FinishAttemptRequest& request);

}  // namespace tandem
