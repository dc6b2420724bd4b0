#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/clock.h"
#include "tandem/v1/job.pb.h"
#include "worker/device/device_probe.h"

namespace tandem {

// Notices when a job's timings were taken on a device that was throttled or shared. It watches the
// host's cores for every device, since those launch a GPU's work, and GPUs themselves.
class DeviceMonitor {
 public:
  explicit DeviceMonitor(DeviceProbe& probe) : probe_(probe), sys_(probe.root() / "sys") {}

  // Around each stretch of timing, with the subjects that are alive for it.
  void BeginTiming(std::vector<pid_t> subjects);
  void EndTiming();

  // Within a stretch, around slices: each begins with a wait for a core that is of our own making.
  void IgnoreWaiting();
  void CountWaiting();

  // Calls `load` again and again for about `length`, and reads the GPU meanwhile.
  absl::StatusOr<v1::DeviceLoad> ReadUnderLoad(absl::Duration length,
                                               absl::FunctionRef<absl::Status()> load);

  // "throttled" and "shared_device".
  std::vector<v1::Warning> Warnings() const;

 private:
  absl::Duration TotalKeptWaiting() const;
  uint64_t CountCpuThrottles() const;
  v1::DeviceReading AskGpu();

  DeviceProbe& probe_;
  std::filesystem::path sys_;
  std::vector<pid_t> subjects_;
  Stopwatch this_stretch_;
  uint64_t throttles_before_ = 0;
  absl::Duration timed_;
  absl::Duration kept_waiting_;
  std::optional<Stopwatch> since_asked_;
  std::optional<uint64_t> slowdown_counter_;
  std::string throttled_by_;
  uint32_t foreign_processes_ = 0;
};

}  // namespace tandem
