// Finds GPUs by their vendors' own tools and files, at run time. A vendor whose tool is missing has
// none.

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/local_device.h"

namespace tandem {

// Those that the vendors' *_VISIBLE_DEVICES variables leave to this process, numbered from 0 for
// each kind.
std::vector<LocalDevice> DiscoverGpus();

// The CPU, or one of DiscoverGpus, by an address such as "cuda:0".
absl::StatusOr<LocalDevice> FindDevice(const std::string& address);

// From `nvidia-smi --query-gpu=uuid,name,memory.total --format=csv,noheader,nounits`.
std::vector<LocalDevice> ParseNvidiaGpus(std::string_view csv);
// From the folder of the KFD driver's topology nodes.
std::vector<LocalDevice> ReadAmdGpus(const std::filesystem::path& nodes);
// From `xpu-smi discovery -j`.
std::vector<LocalDevice> ParseIntelGpus(std::string_view json);

// Keeps the GPUs that a mask lists by index or by a prefix of their id, in the mask's order.
std::vector<LocalDevice> ApplyMask(const std::vector<LocalDevice>& gpus, std::string_view mask);

}  // namespace tandem
