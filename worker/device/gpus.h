// Finds this host's GPUs, of every vendor.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {

// Those that were granted to this process, numbered from 0. `root` is where /sys and /dev are.
absl::StatusOr<std::vector<LocalDevice>> GpusOf(const Vendor& vendor,
                                                const std::filesystem::path& root = "/");

// A vendor whose tool is missing or fails has none.
std::vector<LocalDevice> DiscoverGpus();

// Why none of a vendor's GPUs is found, although its tool fails or this host has its cards. Empty
// if that is not so.
std::string WhyGpusAreUnusable(const Vendor& vendor, const std::filesystem::path& root = "/");

// The variables that hide some GPUs from this process, as NAME=VALUE with spaces between them.
std::string GpuMasks();

// The CPU, or one of DiscoverGpus, by an address such as "cuda:0" or by its id.
absl::StatusOr<LocalDevice> FindDevice(const std::string& address);

}  // namespace tandem
