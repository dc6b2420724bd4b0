#pragma once

#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/fd.h"
#include "worker/device/device_locks.h"

namespace tandem {

// Keeps builds and measurements off each other's cores, among all of a host's workers. Any number
// of jobs may measure on a core, or one may build. A build that waits goes before jobs that come
// later, or workers that share cores would keep it waiting for ever. A turn ends with its process.
class CoreTurns {
 public:
  // One that never waits, for a host without locks.
  CoreTurns() = default;
  static absl::StatusOr<CoreTurns> Open(const DeviceLocks& locks, std::vector<int> cores);

  // Each calls `on_wait` once if it must wait. Call End afterwards, whatever they return.
  absl::Status BeginMeasuring(absl::FunctionRef<void()> on_wait, const std::stop_token& stop);
  absl::Status BeginBuilding(absl::FunctionRef<void()> on_wait, const std::stop_token& stop);
  void End();

 private:
  // A byte of the file for each core, in each of two rows.
  enum class Row { kWork, kQueue };

  // All of our cores' bytes, or none.
  bool TryLock(Row row, int type);
  void Unlock(Row row);

  Fd file_;
  std::vector<int> cores_;
};

}  // namespace tandem
