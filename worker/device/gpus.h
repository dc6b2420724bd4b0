// Finds this host's GPUs, of every vendor.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {

// Returns the GPUs granted to this process, numbered from 0. `root` holds /sys and /dev.
absl::StatusOr<std::vector<LocalDevice>> GpusOf(const Vendor& vendor,
                                                const std::filesystem::path& root = "/");

// Returns all vendors' GPUs. A vendor whose tool is missing or fails contributes none.
std::vector<LocalDevice> DiscoverGpus();

// Explains why no GPU of the vendor is usable although the host has its cards or its tool fails.
// Returns "" if there is nothing to explain.
std::string WhyGpusAreUnusable(const Vendor& vendor, const std::filesystem::path& root = "/");

// Returns the variables that hide GPUs from this process, as space-separated NAME=VALUE.
std::string GpuMasks();

// Finds the CPU or a GPU by an address such as "cuda:0", or by its id.
absl::StatusOr<LocalDevice> FindDevice(const std::string& address);

}  // namespace tandem
