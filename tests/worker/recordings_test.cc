// Tests the vendors' readers on real output, if shared/data/devices lies beside the checkout.
// vendor_formats_test.cc makes the same checks in any clone.

#include "absl/strings/str_split.h"
#include "tests/worker/fake_host.h"
#include "worker/device/device_reader.h"

namespace tandem {
namespace {

class Recordings : public FakeHost {
 protected:
  void SetUp() override {
    if (!Exists(recordings_)) GTEST_SKIP() << "there is no " << recordings_;
  }

  void Use(const std::string& recording, const std::string& as) {
    ASSERT_OK(MakeFolders((root() / as).parent_path()));
    fs::create_symlink(recordings_ / recording, root() / as);
  }

  std::vector<LocalDevice> NvidiaGpus(const std::string& folder) {
    NvidiaTool();
    Use("nvidia/" + folder + "/load-query-gpu.csv", "gpus.csv");
    Use("nvidia/" + folder + "/load-compute-apps.csv", "apps.csv");
    Use("nvidia/" + folder + "/list.txt", "list.txt");
    return Gpus(Nvidia());
  }

  std::vector<LocalDevice> AmdGpus(const std::string& folder) {
    Use("amd/kfd/" + folder + "/nodes", "sys/class/kfd/kfd/topology/nodes");
    for (int minor = 128; minor <= 136; ++minor) Write(absl::StrCat("dev/dri/renderD", minor), "");
    return Gpus(Amd());
  }

  // This program is build/bin/tandem_tests.
  fs::path recordings_ =
      fs::read_symlink(kThisProgram).parent_path() / "../../../shared/data/devices";
};

TEST_F(Recordings, ABusyH100) {
  const LocalDevice gpu = NvidiaGpus("h100-590.48.01").at(0);
  EXPECT_EQ(gpu.device.model(), "h100");
  EXPECT_EQ(gpu.device.pci_address(), "0000:00:09.0");
  EXPECT_EQ(gpu.driver_version, "590.48.01");
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.reading.SerializeAsString(), Proto<v1::DeviceReading>(R"(
      clock_mhz: 1980 memory_clock_mhz: 2619 temperature_celsius: 59 power_watts: 631.95
      corrected_ecc_errors: 0 uncorrected_ecc_errors: 0 foreign_processes: 3
      used_memory_bytes: 20780679168 power_capped_seconds: 0)")
                                                   .SerializeAsString());
  EXPECT_EQ(state.slowdown_counter, 0);
  EXPECT_EQ(state.health_error, "");
}

TEST_F(Recordings, AnH100InFourInstances) {
  const std::vector<LocalDevice> gpus = NvidiaGpus("h100-mig-590.48.01");
  ASSERT_EQ(gpus.size(), 4);
  EXPECT_EQ(gpus[0].device.partition(), "3g.40gb");
  EXPECT_EQ(gpus[3].device.id(), "MIG-00000003-0000-0000-0000-000000000003");
  const DeviceState state = DeviceReader(gpus[3], root()).Read();
  // The three processes are on another instance.
  EXPECT_FALSE(state.reading.has_foreign_processes());
  EXPECT_EQ(state.health_error, "");
}

TEST_F(Recordings, AGeForceWithoutEcc) {
  const LocalDevice gpu = NvidiaGpus("rtx2080super-610.57.04").at(0);
  EXPECT_TRUE(gpu.device.lacks_bfloat16());
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.reading.clock_mhz(), 2070);
  EXPECT_FALSE(state.reading.has_uncorrected_ecc_errors());
  EXPECT_DOUBLE_EQ(state.reading.power_capped_seconds(), 15820.333506);
  EXPECT_EQ(state.health_error, "");
}

TEST_F(Recordings, AFirmwareTimeoutInTheKernelLog) {
  LocalDevice gpu;
  gpu.device.set_pci_address("0000:9b:00.0");
  const std::string log = ReadFile(recordings_ / "nvidia/dmesg-xid-119.txt").value();
  std::set<std::string> faults;
  for (const std::string_view line : absl::StrSplit(log, '\n')) faults.insert(FatalXid(line, gpu));
  EXPECT_THAT(faults, ElementsAre("", "its driver reported Xid 119"));
}

TEST_F(Recordings, AnMi300xInEightPartitions) {
  const std::vector<LocalDevice> gpus = AmdGpus("mi300x-cpx");
  const std::vector<std::string> ids = Ids(Amd());
  ASSERT_EQ(std::set(ids.begin(), ids.end()).size(), 9);
  EXPECT_EQ(gpus[7].device.partition(), "cpx");
  EXPECT_EQ(gpus[7].device.pci_address(), "0000:05:00.0");
  EXPECT_EQ(gpus[8].device.pci_address(), "0000:27:00.0");
  EXPECT_EQ(gpus[8].env.at("ROCR_VISIBLE_DEVICES"), "8");
}

TEST_F(Recordings, AnMi308xAndItsThrottleCounters) {
  const LocalDevice gpu = AmdGpus("mi308x").at(1);
  EXPECT_EQ(gpu.device.name(), "AMD Instinct MI308X (1 XCC)");
  EXPECT_EQ(gpu.device.memory_bytes(), 51539607552);
  Write("sys/bus/pci/devices/0000:0a:00.0/vendor", "0x1002\n");
  Use("amd/amd-smi/metric-throttle-6.3.txt", "throttle.txt");
  Tool("amd-smi", "*--throttle) head -n 19 throttle.txt;;");
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.slowdown_counter, 2190);
  EXPECT_DOUBLE_EQ(state.reading.power_capped_seconds(), 585.613);
  EXPECT_THAT(state.reading.throttled_by(), IsEmpty());
}

TEST_F(Recordings, TwoMax1100s) {
  Use("intel/max1100", "max");
  Use("intel/xpu-smi-1.x-guide", "guide");
  Tool("xpu-smi", R"(
    'discovery -j') cat max/discovery.json;;
    discovery*) cat max/discovery-device.json;;
    dump*) cat max/dump.csv;;
    *--frequencyrange*) ;;
    health* | ps | config*) cat "guide/$1.txt";;)");
  ASSERT_THAT(Ids(Intel()), ElementsAre("0000:29:00.0", "0000:9a:00.0"));
  const LocalDevice gpu = Gpus(Intel())[0];
  EXPECT_EQ(gpu.device.partition(), "");
  EXPECT_EQ(gpu.device.memory_bytes(), 51522830336);
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.reading.SerializeAsString(), Proto<v1::DeviceReading>(R"(
      clock_mhz: 0 power_watts: 106.6 foreign_processes: 0 used_memory_bytes: 29360128)")
                                                   .SerializeAsString());
  EXPECT_EQ(state.health_error, "");
  ASSERT_OK(Intel().unlock_clocks(gpu));
  EXPECT_THAT(Read("calls"), testing::EndsWith("--frequencyrange 300,1300\n"));
}

}  // namespace
}  // namespace tandem
