// This host's processor and memory.

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"

namespace tandem {

// The cores that this thread may run on.
std::vector<int> AllowedCores();

// A list such as "0-3,8", sorted.
std::optional<std::vector<int>> ParseCores(std::string_view list);

// Confines this thread, and what it starts from now on, to a list such as "0-3,8".
absl::Status ConfineToCores(std::string_view list);

// Physical memory, or this process's cgroup limit if that is less.
uint64_t HostMemoryBytes();

// The allowed cores, with every GPU hidden.
LocalDevice CpuDevice();

// The allowed cores' clock, the hottest package, and the host's memory. `root` is where /sys
// and /proc are.
v1::DeviceReading ReadCpu(const std::filesystem::path& root);

}  // namespace tandem
