// Stores the logs, raw samples and artifacts of attempts.

#pragma once

#include <cstdint>
#include <string>

#include "server/store/database/sqlite.h"
#include "server/store/scheduling/attempts.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/worker.pb.h"

namespace tandem::store {

// Stores what is new in `output`, so a repeat is harmless.
absl::Status AppendOutput(Database& database, const Attempt& attempt,
                          const v1::AttemptOutput& output);

// Returns the log from `offset` to the end of one stored piece, or "" at the end of the log.
absl::StatusOr<std::string> ReadLog(Database& database, JobKey job, uint32_t attempt,
                                    uint64_t offset);

absl::StatusOr<v1::GetSamplesResponse> LatestSamples(Database& database, JobKey job);

absl::Status InsertArtifacts(Database& database, const Attempt& attempt,
                             const v1::FinishAttemptRequest& finished);
absl::StatusOr<v1::GetArtifactsResponse> LatestArtifacts(Database& database, JobKey job);

}  // namespace tandem::store
