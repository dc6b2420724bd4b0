#include "worker/gpus.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "nlohmann/json.hpp"
#include "worker/cpu.h"
#include "worker/process_tree.h"

namespace tandem {
namespace {

LocalDevice MakeGpu(std::string_view kind, std::string_view model, std::string_view name,
                    std::string_view id, EnvChanges env) {
  LocalDevice gpu{.env = std::move(env)};
  gpu.device.set_kind(kind);
  gpu.device.set_model(model);
  gpu.device.set_name(ToValidUtf8(name));
  gpu.device.set_id(ToValidUtf8(id));
  return gpu;
}

// Empty for a part that is not an MI300.
std::string_view Mi300Name(uint64_t pci_device_id) {
  switch (pci_device_id) {
    case 0x74a0:
      return "AMD Instinct MI300A";
    case 0x74a1:
      return "AMD Instinct MI300X";
    case 0x74a2:
      return "AMD Instinct MI308X";
    default:
      return "";
  }
}

// `masks` are the variables that filter this vendor's devices, in the order in which they apply.
void AddVisible(std::vector<LocalDevice> gpus, std::initializer_list<const char*> masks,
                std::vector<LocalDevice>& all) {
  for (const char* variable : masks) {
    if (const char* mask = std::getenv(variable)) gpus = ApplyMask(gpus, mask);
  }
  for (size_t i = 0; i < gpus.size(); ++i) {
    gpus[i].address = absl::StrCat(gpus[i].device.kind(), ":", i);
    gpus[i].device.set_cores(AllowedCores().size());
    all.push_back(gpus[i]);
  }
}

}  // namespace

std::vector<LocalDevice> ParseNvidiaGpus(std::string_view csv) {
  std::vector<LocalDevice> gpus;
  for (const std::string_view line : absl::StrSplit(csv, '\n')) {
    const std::vector<std::string> cells = absl::StrSplit(line, ", ");
    if (cells.size() < 3 || !cells[0].starts_with("GPU-")) continue;
    gpus.push_back(MakeGpu("cuda", absl::StrContains(cells[1], "H100") ? "h100" : "", cells[1],
                           cells[0], {{"CUDA_VISIBLE_DEVICES", cells[0]}}));
    if (uint64_t mebibytes = 0; absl::SimpleAtoi(cells[2], &mebibytes)) {
      gpus.back().device.set_memory_bytes(mebibytes << 20U);
    }
    if (double capability = 0; cells.size() > 3 && absl::SimpleAtod(cells[3], &capability)) {
      gpus.back().device.set_lacks_bfloat16(capability < 8);
    }
  }
  return gpus;
}

std::vector<LocalDevice> ReadAmdGpus(const fs::path& nodes) {
  std::vector<fs::path> folders = ListFolder(nodes);
  std::ranges::stable_sort(folders, {}, [](const fs::path& path) { return path.native().size(); });
  std::vector<LocalDevice> gpus;
  for (const fs::path& node : folders) {
    const auto property = [&](std::string_view key) {
      return NumberAfter(node / "properties", absl::StrCat(key, " "));
    };
    if (property("simd_count") == 0) continue;  // A CPU.
    const std::string_view mi300 = Mi300Name(property("device_id"));
    // With the count of compute dies, as a partition must not share a series with a whole card.
    const std::string name = mi300.empty()
                                 ? absl::StrFormat("AMD GPU 0x%x", property("device_id"))
                                 : absl::StrFormat("%s (%d XCC)", mi300, property("num_xcc"));
    // By index, as partitions can share a UUID. The other masks would filter what is left again.
    gpus.push_back(MakeGpu("rocm", mi300.empty() ? "" : "mi300", name,
                           absl::StrFormat("GPU-%016x", property("unique_id")),
                           {{"ROCR_VISIBLE_DEVICES", absl::StrCat(gpus.size())},
                            {"HIP_VISIBLE_DEVICES", std::nullopt},
                            {"CUDA_VISIBLE_DEVICES", std::nullopt},
                            {"GPU_DEVICE_ORDINAL", std::nullopt}}));
    gpus.back().device.set_memory_bytes(
        NumberAfter(node / "mem_banks/0/properties", "size_in_bytes "));
  }
  return gpus;
}

std::vector<LocalDevice> ParseIntelGpus(std::string_view json) {
  std::vector<LocalDevice> gpus;
  try {
    const nlohmann::json listing = nlohmann::json::parse(json);
    for (const nlohmann::json& entry : listing.at("device_list")) {
      const std::string name = entry.at("device_name");
      const std::string address = entry.at("pci_bdf_address");
      gpus.push_back(MakeGpu("xpu", absl::StrContains(name, "GPU Max") ? "pvc" : "", name, address,
                             {{"ZE_AFFINITY_MASK", absl::StrCat(gpus.size())},
                              {"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"},
                              {"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"}}));
    }
  } catch (const nlohmann::json::exception&) {
    return {};
  }
  return gpus;
}

std::vector<LocalDevice> ApplyMask(const std::vector<LocalDevice>& gpus, std::string_view mask) {
  std::vector<LocalDevice> visible;
  for (std::string_view entry : absl::StrSplit(mask, ',', absl::SkipWhitespace())) {
    entry = absl::StripAsciiWhitespace(entry);
    size_t index = 0;
    if (!absl::SimpleAtoi(entry, &index)) {
      index =
          std::ranges::find_if(
              gpus, [&](const LocalDevice& gpu) { return gpu.device.id().starts_with(entry); }) -
          gpus.begin();
    }
    // As in the vendors' runtimes, an entry that names nothing hides all after it too.
    if (index >= gpus.size()) break;
    visible.push_back(gpus[index]);
  }
  return visible;
}

std::vector<LocalDevice> DiscoverGpus() {
  std::vector<LocalDevice> all;
  AddVisible(
      ParseNvidiaGpus(CaptureOutput({"nvidia-smi", "--query-gpu=uuid,name,memory.total,compute_cap",
                                     "--format=csv,noheader,nounits"})
                          .value_or("")),
      {"CUDA_VISIBLE_DEVICES"}, all);
  AddVisible(ReadAmdGpus("/sys/class/kfd/kfd/topology/nodes"),
             {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}, all);
  AddVisible(ParseIntelGpus(CaptureOutput({"xpu-smi", "discovery", "-j"}).value_or("")),
             {"ZE_AFFINITY_MASK"}, all);
  return all;
}

absl::StatusOr<LocalDevice> FindDevice(const std::string& address) {
  if (address == kCpu) return CpuDevice();
  std::string known(kCpu);
  for (const LocalDevice& gpu : DiscoverGpus()) {
    if (gpu.address == address || gpu.address == address + ":0") return gpu;
    absl::StrAppend(&known, ", ", gpu.address);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("--device: this host has no device '", Printable(address), "'; it has ", known));
}

}  // namespace tandem
