#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "worker/device/device_locks.h"
#include "worker/device/local_device.h"

namespace tandem {

// Locks a GPU's clock. The driver's setting survives a crash and may be shared by a card's
// partitions, so a file records the lock, and the last of the card's workers to exit unlocks.
class ClockLock {
 public:
  // Without `mhz`, uses a clock that the vendor's GPUs can sustain.
  static absl::StatusOr<ClockLock> Take(const LocalDevice& gpu, std::optional<uint32_t> mhz,
                                        const DeviceLocks& locks);

  // Unlocks a clock that a killed worker left locked.
  static void ReleaseAbandoned(const LocalDevice& gpu, const DeviceLocks& locks);

  ClockLock(ClockLock&&) = default;
  ClockLock& operator=(ClockLock&&) = delete;
  ~ClockLock();

 private:
  ClockLock(LocalDevice gpu, Fd record) : gpu_(std::move(gpu)), record_(std::move(record)) {}

  LocalDevice gpu_;
  // This file is not empty while the clock is locked.
  Fd record_;
};

}  // namespace tandem
