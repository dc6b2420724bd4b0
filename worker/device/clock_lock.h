#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "worker/device/device_locks.h"
#include "worker/device/local_device.h"

namespace tandem {

// Holds a GPU's clock steady. The driver's setting outlives a crash and may be shared by a card's
// partitions, so a file records it, and the last of their workers to leave undoes it.
class ClockLock {
 public:
  // Without `mhz`, at the vendor's steady clock.
  static absl::StatusOr<ClockLock> Take(const LocalDevice& gpu, std::optional<uint32_t> mhz,
                                        const DeviceLocks& locks);

  // Undoes what a killed worker left.
  static void ReleaseAbandoned(const LocalDevice& gpu, const DeviceLocks& locks);

  ClockLock(ClockLock&&) = default;
  ClockLock& operator=(ClockLock&&) = delete;
  ~ClockLock();

 private:
  ClockLock(LocalDevice gpu, Fd record) : gpu_(std::move(gpu)), record_(std::move(record)) {}

  LocalDevice gpu_;
  // Not empty while the clock is locked.
  Fd record_;
};

}  // namespace tandem
