#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/fd.h"
#include "worker/device/local_device.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {

// Starts every message about a sick device.
inline constexpr std::string_view kDeviceIsSick = "the device is sick";

// Reads a device's state, and judges its health by that and by what has happened since the first
// reading.
class DeviceProbe {
 public:
  // `root` is where /sys and /dev are.
  explicit DeviceProbe(LocalDevice device, std::filesystem::path root = "/");

  const LocalDevice& device() const { return device_; }
  const std::filesystem::path& root() const { return root_; }

  // `subjects` are our own processes on the device.
  DeviceState Read(std::span<const pid_t> subjects = {});

  // As of the last reading.
  std::optional<uint64_t> slowdown_counter() const { return slowdown_counter_; }

  // Empty if it is well. A recent clean reading is trusted, as the vendors' tools take locks in the
  // driver that a neighbour's timing would feel.
  std::string Sickness();

 private:
  void ReadKernelLog();

  LocalDevice device_;
  std::filesystem::path root_;
  Fd kernel_log_;
  std::string logged_fault_;
  // The least that it has reported.
  std::optional<uint64_t> old_ecc_errors_;
  std::optional<uint64_t> slowdown_counter_;
  std::optional<Stopwatch> since_well_;
};

}  // namespace tandem
