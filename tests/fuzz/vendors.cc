// Fuzzes the parsers of GPU vendors' tools. The input's first part is n, a or i for the vendor,
// followed by any mask of visible devices. For AMD, the driver's files come next. The remaining
// parts are the tool's answers in order, and an answer that starts with "!" is a failure.

#include <array>
#include <cstdlib>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/ids.h"
#include "tests/fuzz/target.h"
#include "worker/device/vendors/tool.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {
namespace {

constexpr std::array kAmdFiles = {"sys/class/kfd/kfd/topology/nodes/1/properties",
                                  "sys/bus/pci/devices/0000:05:00.0/current_compute_partition",
                                  "sys/bus/pci/devices/0000:05:00.0/hwmon/hwmon0/freq1_input",
                                  "sys/bus/pci/devices/0000:05:00.0/ras/umc_err_count",
                                  "sys/bus/pci/devices/0000:05:00.0/ras/gpu_vram_bad_pages"};

std::deque<std::string_view> parts;

std::string_view NextPart() {
  if (parts.empty()) return "";
  const std::string_view part = parts.front();
  parts.pop_front();
  return part;
}

void CheckVendor(const Vendor& vendor, const char* variable, std::string_view mask,
                 const fs::path& root) {
  if (mask.empty()) {
    unsetenv(variable);
  } else {
    setenv(variable, std::string(mask).c_str(), 1);
  }
  const auto gpus = vendor.discover(root);
  if (!gpus.ok()) return;
  for (const LocalDevice& gpu : *gpus) {
    CheckCanBeSent(gpu.device);
    CHECK(gpu.device.kind() == vendor.kind && !gpu.device.id().empty() && !gpu.env.empty());
    const DeviceState state = vendor.read(gpu, root);
    CheckCanBeSent(state.reading);
    CHECK(IsValidUtf8(state.health_error) && IsValidUtf8(state.slowdown));
    CHECK(IsValidUtf8(vendor.unlock_clocks(gpu).message()));
    CHECK(IsValidUtf8(FatalXid(NextPart(), gpu)));
  }
}

void Fuzz(std::string_view input) {
  static const ScopedFolder root(fs::temp_directory_path() / ("tandem-fuzz-" + RandomId(10)));
  parts = absl::StrSplit(input, kBetweenParts);
  std::string_view mask = NextPart();
  if (absl::ConsumePrefix(&mask, "n")) {
    CheckVendor(Nvidia(), "CUDA_VISIBLE_DEVICES", mask, root.path());
  } else if (absl::ConsumePrefix(&mask, "i")) {
    CheckVendor(Intel(), "ZE_AFFINITY_MASK", mask, root.path());
  } else if (absl::ConsumePrefix(&mask, "a")) {
    CHECK_OK(WriteFile(root.path() / "dev/dri/renderD128", ""));
    for (const char* file : kAmdFiles) CHECK_OK(WriteFile(root.path() / file, NextPart()));
    CheckVendor(Amd(), "CUDA_VISIBLE_DEVICES", mask, root.path());
  }
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param)
ToolOutput RunTool(const std::vector<std::string>& /*argv*/, EnvChanges /*env*/) {
  std::string_view answer = NextPart();
  const bool fails = absl::ConsumePrefix(&answer, "!");
  return {.status = fails ? absl::UnknownError("the tool failed") : absl::OkStatus(),
          .text = ToValidUtf8(answer)};
}

}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tandem::Fuzz(tandem::TextOf(data, size));
  return 0;
}
