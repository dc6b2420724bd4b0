#pragma once

#include "absl/status/statusor.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr int kMaxJobsInBatch = 100'000;

// Checks a batch's values, and returns it with its words spelt properly and its backends named. An
// error starts with the path of the field at fault, as in "dtypes[1]: unknown dtype".
//
// Names of models and backends are not checked: only the environment under test knows those.
absl::StatusOr<v1::BatchSpec> NormalizeBatch(v1::BatchSpec spec);

// The same for its overrides alone.
absl::Status NormalizeOverrides(v1::BatchSpec& spec);

}  // namespace tandem
