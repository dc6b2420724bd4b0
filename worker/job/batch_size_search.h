#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"

namespace tandem {

inline constexpr uint32_t kLargestAutoBatchSize = 1 << 16;

// Doubles the size until a trial runs out of memory, and then halves the gap. Any other failure
// ends the search, as does running out at a size of 1.
absl::StatusOr<uint32_t> FindLargestBatchSize(absl::FunctionRef<absl::Status(uint32_t)> trial);

}  // namespace tandem
