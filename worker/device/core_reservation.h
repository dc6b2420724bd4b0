#pragma once

#include <stop_token>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/fd.h"
#include "worker/device/device_locks.h"

namespace tandem {

// Keeps builds and measurements off each other's cores, among all of a host's workers. A core runs
// any number of measurements or one build. A waiting build goes before later jobs, or workers that
// share cores would starve it. A reservation ends with its process.
class CoreReservation {
 public:
  // The default never waits. It is for a host without a lock folder.
  CoreReservation() = default;
  static absl::StatusOr<CoreReservation> Open(const DeviceLocks& locks, std::vector<int> cores);

  // Each calls `on_wait` once if it must wait. Call End afterwards, whatever they return.
  absl::Status BeginMeasuring(absl::FunctionRef<void()> on_wait, const std::stop_token& stop);
  absl::Status BeginBuilding(absl::FunctionRef<void()> on_wait, const std::stop_token& stop);
  void End();

 private:
  // The lock file has two rows, each with one byte for each core.
  enum class Row { kWork, kQueue };

  // Locks the bytes of all of this worker's cores, or none of them.
  bool TryLock(Row row, int type);
  void Unlock(Row row);

  Fd file_;
  std::vector<int> cores_;
};

}  // namespace tandem
