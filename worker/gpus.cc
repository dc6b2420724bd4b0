#include "worker/gpus.h"

#include <algorithm>
#include <array>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "worker/cpu.h"

namespace tandem {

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
