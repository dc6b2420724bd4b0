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
#include "worker/device/device_reader.h"

namespace tandem {

// Notices when a job was timed on a throttled or shared device. For a GPU it also watches the
// host's cores, since they launch the GPU's work.
class DeviceMonitor {
 public:
  explicit DeviceMonitor(DeviceReader& device_reader)
      : device_reader_(device_reader), sys_(device_reader.root() / "sys") {}

  // Call these around each stretch of timing. `subjects` are the processes being timed.
  void BeginTiming(std::vector<pid_t> subjects);
  void EndTiming();

  // Call these around sliced samples: each slice starts with a wait that the worker itself causes.
  void IgnoreWaiting();
  void CountWaiting();

  // Calls `load` again and again for about `length`, and reads the GPU meanwhile.
  absl::StatusOr<v1::DeviceLoad> ReadUnderLoad(absl::Duration length,
                                               absl::FunctionRef<absl::Status()> load);

  // Returns the "throttled" and "shared_device" warnings that apply.
  std::vector<v1::Warning> Warnings() const;

 private:
  absl::Duration TotalKeptWaiting() const;
  uint64_t CountCpuThrottles() const;
  v1::DeviceReading ReadGpu();

  DeviceReader& device_reader_;
  std::filesystem::path sys_;
  std::vector<pid_t> subjects_;
  Stopwatch this_stretch_;
  uint64_t throttles_before_ = 0;
  absl::Duration timed_;
  absl::Duration kept_waiting_;
  std::optional<Stopwatch> since_gpu_read_;
  std::optional<uint64_t> slowdown_counter_;
  std::string throttled_by_;
  uint32_t foreign_processes_ = 0;
};

}  // namespace tandem
