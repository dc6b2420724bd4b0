#pragma once

#include <filesystem>
#include <vector>

#include "worker/device/local_device.h"

namespace tandem {

// Divides `cores` among the devices, so that one device's compiler cannot slow another's timing.
// Where possible, a device gets nearby cores with all their hardware threads. With fewer cores than
// devices, every share is empty. `root` is the folder that holds /sys.
std::vector<std::vector<int>> ShareCores(const std::vector<LocalDevice>& devices,
                                         const std::vector<int>& cores,
                                         const std::filesystem::path& root = "/");

}  // namespace tandem
