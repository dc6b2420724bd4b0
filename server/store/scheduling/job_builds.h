// A rerun has the builds of the attempt before it, or says that it could not.

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "server/store/database/sqlite.h"
#include "server/store/scheduling/batches.h"
#include "tandem/v1/job.pb.h"

namespace tandem::store {

// `spec` is the job's own, as it was submitted.
absl::Status KeepEarlierBuilds(Database& database, JobKey job, v1::JobSpec& spec);

// For a rerun whose environment has had its PyTorch replaced, or is another worker's.
absl::StatusOr<std::optional<v1::Warning>> CompareWithEarlierBuild(Database& database, JobKey job,
                                                                   const v1::Result& result);

}  // namespace tandem::store
