#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "tests/support/helpers.h"
#include "worker/cpu.h"
#include "worker/device_monitor.h"
#include "worker/gpus.h"

namespace tandem {
namespace {

constexpr std::string_view kTwoNvidiaGpus =
    "GPU-aaaa-1, NVIDIA H100 80GB HBM3, 81559\nGPU-bbbb-2, NVIDIA L4, [N/A]\n";

TEST(Gpus, NvidiasAreNamedByUuid) {
  const std::vector<LocalDevice> gpus = ParseNvidiaGpus(kTwoNvidiaGpus);
  ASSERT_EQ(gpus.size(), 2);
  EXPECT_EQ(gpus[0].device.model(), "h100");
  EXPECT_EQ(gpus[0].device.memory_bytes(), uint64_t{81559} << 20U);
  EXPECT_EQ(gpus[1].device.model(), "");
  EXPECT_EQ(gpus[1].env.at("CUDA_VISIBLE_DEVICES"), "GPU-bbbb-2");
  EXPECT_THAT(ParseNvidiaGpus("No devices were found\n"), IsEmpty());
}

TEST(Gpus, NvidiasBeforeAmpereLackBfloat16) {
  const auto gpus =
      ParseNvidiaGpus("GPU-a, Tesla T4, 15360, 7.5\nGPU-b, NVIDIA A100, 40960, 8.0\n");
  EXPECT_TRUE(gpus.at(0).device.lacks_bfloat16());
  EXPECT_FALSE(gpus.at(1).device.lacks_bfloat16());
}

TEST(Gpus, AMaskSelectsAndOrders) {
  const std::vector<LocalDevice> gpus = ParseNvidiaGpus(kTwoNvidiaGpus);
  EXPECT_EQ(ApplyMask(gpus, "GPU-bb, 0").at(1).device.id(), "GPU-aaaa-1");
  EXPECT_EQ(ApplyMask(gpus, "1,-1,0").size(), 1);
  EXPECT_THAT(ApplyMask(gpus, ""), IsEmpty());
}

TEST(Gpus, AmdsComeFromTheDriversTopology) {
  const ScopedFolder nodes = TemporaryFolder();
  ASSERT_OK(WriteFile(nodes.path() / "0/properties", "cpu_cores_count 96\nsimd_count 0\n"));
  ASSERT_OK(
      WriteFile(nodes.path() / "1/properties", "simd_count 1216\ndevice_id 29857\nnum_xcc 8\n"));
  const std::vector<LocalDevice> gpus = ReadAmdGpus(nodes.path());
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0].device.model(), "mi300");
  EXPECT_EQ(gpus[0].env.at("ROCR_VISIBLE_DEVICES"), "0");
}

TEST(Gpus, IntelsComeFromXpuSmi) {
  const std::vector<LocalDevice> gpus = ParseIntelGpus(
      R"json({"device_list": [{"device_name": "Intel(R) Data Center GPU Max 1550", "pci_bdf_address": "0000:29:00.0"}]})json");
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_EQ(gpus[0].device.model(), "pvc");
  EXPECT_THAT(ParseIntelGpus("Error: no driver"), IsEmpty());
}

TEST(DeviceMonitor, ThrottlingCountsOnlyDuringTiming) {
  const ScopedFolder sys = TemporaryFolder();
  const auto set_count = [&](int count) {
    ASSERT_OK(WriteFile(sys.path() / "fs/cgroup/cpu.stat",
                        absl::StrCat("nr_periods 9\nnr_throttled ", count, "\n")));
  };
  DeviceMonitor monitor(CpuDevice().device, sys.path());
  set_count(5);
  monitor.BeginTiming({});
  monitor.EndTiming();
  EXPECT_THAT(monitor.Warnings(), IsEmpty());
  monitor.BeginTiming({});
  set_count(6);
  monitor.EndTiming();
  EXPECT_EQ(monitor.Warnings().at(0).kind(), "throttled");
}

TEST(DeviceMonitor, AHotOrSharedNvidiaGpuIsNamed) {
  const ScopedFolder tools = TemporaryFolder();
  ASSERT_OK(WriteFile(
      tools.path() / "nvidia-smi",
      "#!/bin/sh\ncase $3 in *throttle*) echo 0x0000000000000040;; *) printf '1\\n2\\n';; esac\n"));
  fs::permissions(tools.path() / "nvidia-smi", fs::perms::owner_all);
  const std::string path = GetEnv("PATH");
  setenv("PATH", tools.path().c_str(), 1);
  DeviceMonitor monitor(ParseNvidiaGpus(kTwoNvidiaGpus)[0].device, tools.path());
  monitor.BeginTiming({getpid()});
  monitor.EndTiming();
  setenv("PATH", path.c_str(), 1);
  ASSERT_EQ(monitor.Warnings().size(), 2);
  EXPECT_THAT(monitor.Warnings()[0].message(), HasSubstr("reasons 0x40"));
  EXPECT_THAT(monitor.Warnings()[1].message(),
              HasSubstr("other processes on it during timing (1)"));
}

}  // namespace
}  // namespace tandem
