#include "worker/job/batch_size_search.h"

#include "worker/job/job_error.h"

namespace tandem {

absl::StatusOr<uint32_t> FindLargestBatchSize(absl::FunctionRef<absl::Status(uint32_t)> trial) {
  // Start at 2, as batch norm cannot train on a batch of 1.
  uint32_t fits = 0;
  uint32_t too_large = 0;
  for (uint32_t size = 2; size != fits && fits < kLargestAutoBatchSize;) {
    absl::Status status = trial(size);
    if (!status.ok() && (!IsOutOfMemory(status) || size == 1)) return status;
    (status.ok() ? fits : too_large) = size;
    size = too_large == 0 ? 2 * fits : (fits + too_large) / 2;
  }
  return fits;
}

}  // namespace tandem
