#include "worker/device/gpus.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "worker/device/cpu.h"

namespace tandem {
namespace {

// Counts display controllers and accelerators, except Intel's integrated graphics on bus 0.
size_t CountCards(const Vendor& vendor, const fs::path& root) {
  return std::ranges::count_if(ListFolder(root / "sys/bus/pci/devices"), [&](const fs::path& card) {
    const std::string kind = ReadFile(card / "class").value_or("");
    return ReadFile(card / "vendor").value_or("").starts_with(vendor.pci_vendor) &&
           (kind.starts_with("0x03") || kind.starts_with("0x12")) &&
           (&vendor != &Intel() || card.filename() != "0000:00:02.0");
  });
}

}  // namespace

std::span<const Vendor* const> Vendors() {
  static const std::array kVendors = {&Nvidia(), &Amd(), &Intel()};
  return kVendors;
}

const Vendor* VendorOf(const LocalDevice& device) {
  const auto vendor = std::ranges::find(Vendors(), device.device.kind(), &Vendor::kind);
  return vendor == Vendors().end() ? nullptr : *vendor;
}

absl::StatusOr<std::vector<LocalDevice>> GpusOf(const Vendor& vendor,
                                                const std::filesystem::path& root) {
  ABSL_ASSIGN_OR_RETURN(std::vector<LocalDevice> gpus, vendor.discover(root));
  for (size_t i = 0; i < gpus.size(); ++i) {
    gpus[i].address = absl::StrCat(vendor.kind, ":", i);
    gpus[i].device.set_cores(AllowedCores().size());
  }
  return gpus;
}

std::vector<LocalDevice> DiscoverGpus() {
  std::vector<LocalDevice> all;
  for (const Vendor* vendor : Vendors()) {
    if (auto gpus = GpusOf(*vendor); gpus.ok()) std::ranges::move(*gpus, std::back_inserter(all));
  }
  return all;
}

std::string WhyGpusAreUnusable(const Vendor& vendor, const fs::path& root) {
  const absl::StatusOr<std::vector<LocalDevice>> found = GpusOf(vendor, root);
  if (found.ok() && !found->empty()) return "";
  const size_t cards = CountCards(vendor, root);
  if (cards == 0 && (found.ok() || absl::IsNotFound(found.status()))) return "";
  return absl::StrCat("no ", vendor.name, " GPU can be used (", cards, " found on the PCI bus)",
                      found.ok() ? "" : ": ", found.status().message());
}

std::string GpuMasks() {
  std::vector<std::string> masks;
  for (const char* name : {"NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                           "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    // NVIDIA's container images set NVIDIA_VISIBLE_DEVICES to "all".
    if (const char* value = std::getenv(name); value != nullptr && GetEnv(name) != "all") {
      masks.push_back(absl::StrCat(name, "=", value));
    }
  }
  return absl::StrJoin(masks, " ");
}

absl::StatusOr<LocalDevice> FindDevice(const std::string& address) {
  if (address == kCpu) return CpuDevice();
  std::string known(kCpu);
  for (const LocalDevice& gpu : DiscoverGpus()) {
    if (gpu.address == address || gpu.address == address + ":0" || gpu.device.id() == address) {
      return gpu;
    }
    absl::StrAppend(&known, ", ", gpu.address);
  }
  return absl::InvalidArgumentError(absl::StrCat("--device: this host has no device '",
                                                 Printable(address), "'; it has ", known,
                                                 " (see tandem doctor)"));
}

}  // namespace tandem
