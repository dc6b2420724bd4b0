// Checks the values of a batch, and gives its words their standard spelling.

#pragma once

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "tandem/v1/batch.pb.h"

namespace tandem {

inline constexpr int kMaxJobsInBatch = 100'000;
// These two limit `keep_dtype`.
inline constexpr int kMaxKeptInputs = 100;
inline constexpr size_t kMaxKeywordBytes = 100;

// The values that a numeric key may have. No key may be negative.
struct NumberRange {
  double max = 0;
  bool allows_zero = false;
};

// Returns the range of a key, which is the same in every part of a batch that has the key.
std::optional<NumberRange> RangeOfKey(std::string_view key);

// Checks a batch's values, and returns the batch with standard spellings and named backends. An
// error starts with the path of the field at fault, as in "dtypes[1]: unknown dtype". Names of
// models and backends are not checked: only the environment under test knows them.
absl::StatusOr<v1::BatchSpec> NormalizeBatch(v1::BatchSpec spec);

// Checks and normalizes only the batch's overrides.
absl::Status NormalizeOverrides(v1::BatchSpec& spec);

}  // namespace tandem
