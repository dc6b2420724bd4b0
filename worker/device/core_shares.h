#pragma once

#include <filesystem>
#include <vector>

#include "worker/device/local_device.h"

namespace tandem {

// Divides `cores` among the devices, so that one's compiler cannot slow another's timing. As far as
// there are enough, each gets cores near it, with all their hardware threads. If there are fewer
// than devices, every share is empty. `root` is where /sys is.
std::vector<std::vector<int>> ShareCores(const std::vector<LocalDevice>& devices,
                                         const std::vector<int>& cores,
                                         const std::filesystem::path& root = "/");

}  // namespace tandem
