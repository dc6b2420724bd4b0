// Tests each vendor's discovery, masks, health and clock locks against fake tools and files.

#include "tests/worker/fake_host.h"
#include "worker/device/device_reader.h"

namespace tandem {
namespace {

class NvidiaHost : public FakeHost {
 protected:
  NvidiaHost() {
    NvidiaTool();
    Write("gpus.csv",
          "index, uuid, name, memory.total, compute_cap, pci.bus_id, mig.mode.current\n"
          "0, GPU-aaaa, NVIDIA H100 80GB HBM3, 81559, 9.0, 00000000:9B:00.0, Disabled\n"
          "1, GPU-bbbb, Tesla T4, [N/A], 7.5, 00000000:9C:00.0, [N/A]\n"
          "3, GPU-cccc, NVIDIA A100, 40960, 8.0, 00000000:9D:00.0, Enabled\n");
    Write("list.txt",
          "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aaaa)\nGPU 3: NVIDIA A100 (UUID: GPU-cccc)\n"
          "  MIG 1c.3g.20gb  Device  0: (UUID: MIG-1)\n  MIG 1g.5gb+me   Device  1: (UUID: MIG-2)\n"
          "GPU 4: NVIDIA A100 (UUID: GPU-dddd)\n  MIG 7g.40gb     Device  0: (UUID: MIG-3)\n");
  }

  void Report(std::string_view field, std::string_view value) {
    Write("gpus.csv", absl::StrCat("uuid, ", field, "\nGPU-aaaa, ", value, "\n"));
  }
};

TEST_F(NvidiaHost, CardsAndMigInstancesAreNamedByUuid) {
  const std::vector<LocalDevice> gpus = Gpus(Nvidia());
  ASSERT_THAT(Ids(Nvidia()), ElementsAre("GPU-aaaa", "GPU-bbbb", "MIG-1", "MIG-2"));
  EXPECT_EQ(gpus[0].device.model(), "h100");
  EXPECT_EQ(gpus[0].device.pci_address(), "0000:9b:00.0");
  EXPECT_EQ(gpus[0].device.memory_bytes(), uint64_t{81559} << 20U);
  EXPECT_FALSE(gpus[0].device.lacks_bfloat16());
  EXPECT_EQ(gpus[1].device.model(), "t4");
  EXPECT_TRUE(gpus[1].device.lacks_bfloat16());
  EXPECT_EQ(gpus[2].device.memory_bytes(), 20e9);
  EXPECT_EQ(gpus[3].device.partition(), "1g.5gb+me");
  EXPECT_EQ(gpus[3].env.at("CUDA_VISIBLE_DEVICES"), "MIG-2");
  EXPECT_EQ(FindDevice("MIG-2")->address, "cuda:3");
}

TEST_F(NvidiaHost, AnAbsurdProfileDoesNotOverflow) {
  Write("list.txt", "GPU 3: A100 (UUID: GPU-cccc)\n  MIG 1g.1e17gb Device 0: (UUID: MIG-1)\n");
  EXPECT_EQ(Gpus(Nvidia()).at(2).device.memory_bytes(), 1e18);
}

TEST_F(NvidiaHost, AGrantSelectsAndOrders) {
  const auto granted = [&](const char* mask) {
    Set("CUDA_VISIBLE_DEVICES", mask);
    return Ids(Nvidia());
  };
  EXPECT_THAT(granted("GPU-bb, 0, 0"), ElementsAre("GPU-bbbb", "GPU-aaaa"));
  EXPECT_THAT(granted("1,-1,0"), ElementsAre("GPU-bbbb"));
  EXPECT_THAT(granted("3"), ElementsAre("MIG-1", "MIG-2"));
  EXPECT_THAT(granted("MIG-2"), ElementsAre("MIG-2"));
  EXPECT_THAT(granted(""), IsEmpty());
  EXPECT_THAT(granted("NoDevFiles"), IsEmpty());
  Set("CUDA_VISIBLE_DEVICES", std::nullopt);
  Set("NVIDIA_VISIBLE_DEVICES", "GPU-bbbb");
  EXPECT_THAT(Ids(Nvidia()), ElementsAre("GPU-bbbb"));
}

TEST_F(NvidiaHost, ALostCardHidesNoOtherAndIsUnhealthy) {
  DeviceReader device_reader(Gpus(Nvidia())[0], root());
  Tool("nvidia-smi", R"(
    --query-gpu*) echo 'Unable to determine the device handle'; echo 'GPU-bbbb, T4'; exit 15;;
    -i*) echo 'GPU is lost' >&2; exit 15;;)");
  EXPECT_THAT(Ids(Nvidia()), ElementsAre("GPU-bbbb"));
  EXPECT_THAT(device_reader.HealthError(), HasSubstr("GPU is lost"));
}

TEST_F(NvidiaHost, AnOlderDriverIsAskedForLess) {
  DeviceReader device_reader(Gpus(Nvidia())[0], root());
  Report("clocks_throttle_reasons.active", "0x000000000000008C");
  const DeviceState state = device_reader.Read();
  EXPECT_EQ(state.health_error, "");
  EXPECT_EQ(state.slowdown, "hardware slowdown, power brake");
  EXPECT_EQ(state.reading.throttled_by(0), "power cap");
  EXPECT_FALSE(state.reading.has_power_watts());
  EXPECT_FALSE(state.reading.has_power_capped_seconds());
}

TEST_F(NvidiaHost, TimeUnderThePowerCapIsReadAndIsNoSlowdown) {
  DeviceReader device_reader(Gpus(Nvidia())[0], root());
  Report(
      "clocks_event_reasons.active, gpu_recovery_action, "
      "clocks_event_reasons_counters.sw_power_cap, "
      "clocks_event_reasons_counters.sw_thermal_slowdown, "
      "clocks_event_reasons_counters.hw_thermal_slowdown, "
      "clocks_event_reasons_counters.hw_power_brake_slowdown",
      "0x4, None, 2500000, 0, 0, 0");
  const DeviceState state = device_reader.Read();
  EXPECT_EQ(state.reading.power_capped_seconds(), 2.5);
  EXPECT_EQ(state.slowdown_counter, 0);
}

TEST_F(NvidiaHost, OnlyNewUncorrectableErrorsAreUnhealthy) {
  DeviceReader device_reader(Gpus(Nvidia())[0], root());
  const auto with_errors = [&](const char* count) {
    Report("ecc.errors.uncorrected.volatile.total", count);
    return device_reader.Read().health_error;
  };
  EXPECT_EQ(with_errors("3"), "");
  EXPECT_THAT(with_errors("5"), HasSubstr("2 uncorrectable errors"));
  EXPECT_NE(device_reader.HealthError(), "");
  EXPECT_EQ(with_errors("0"), "");
  EXPECT_NE(with_errors("1"), "");
}

TEST_F(NvidiaHost, AHealthyGpuIsNotQueriedAgainAtOnceButItsKernelLogIsRead) {
  const std::string old = "4,1,1,-;NVRM: Xid (PCI:0000:9b:00): 79, before the worker started\n";
  Write("dev/kmsg", old);
  DeviceReader device_reader(Gpus(Nvidia())[0], root());
  EXPECT_EQ(device_reader.HealthError(), "");
  const std::string calls = Read("calls");
  const std::string harmless = old +
                               "4,2,2,-;NVRM: Xid (PCI:0000:9b:00): 31, the job's own fault\n"
                               "4,3,3,-;NVRM: Xid (PCI:0000:9c:00): 79, another card\n";
  Write("dev/kmsg", harmless);
  EXPECT_EQ(device_reader.HealthError(), "");
  EXPECT_EQ(Read("calls"), calls);
  Write("dev/kmsg", harmless + "4,4,4,-;NVRM: Xid (PCI:0000:9b:00): 48, double bit\n");
  EXPECT_THAT(device_reader.HealthError(), HasSubstr("Xid 48"));
}

class AmdHost : public FakeHost {
 protected:
  static constexpr const char* kCard = "sys/bus/pci/devices/0000:05:00.0/";

  // A whole card, and two halves of another.
  AmdHost() {
    Write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 96\nsimd_count 0\n");
    AddNode(2, 0x500, 8);
    AddNode(9, 0x600, 4);
    AddNode(10, 0x10000600, 4);
    Write("sys/bus/pci/devices/0000:06:00.0/current_memory_partition", "NPS2\n");
  }

  void AddNode(int node, int location, int dies) {
    const std::string folder = absl::StrCat("sys/class/kfd/kfd/topology/nodes/", node);
    Write(
        folder + "/properties",
        absl::StrCat("simd_count 1216\ndevice_id 29857\nnum_xcc ", dies, "\nlocation_id ", location,
                     "\nunique_id ", (location >> 8) & 0xff, "\ndrm_render_minor ", node, "\n"));
    Write(folder + "/gpu_id", absl::StrCat(node, "00\n"));
    Write(absl::StrCat("dev/dri/renderD", node), "");
  }
  void WriteCard(const char* file, std::string_view text) {
    Write(absl::StrCat(kCard, file), text);
  }
};

TEST_F(AmdHost, PartitionsOfOneCardAreToldApart) {
  const std::vector<LocalDevice> gpus = Gpus(Amd());
  ASSERT_THAT(Ids(Amd()), ElementsAre("GPU-0000000000000005", "GPU-0000000000000006/0",
                                      "GPU-0000000000000006/1"));
  EXPECT_EQ(gpus[0].device.model(), "mi300");
  EXPECT_EQ(gpus[0].device.partition(), "");
  EXPECT_EQ(gpus[2].device.partition(), "dpx-nps2");
  EXPECT_EQ(gpus[2].device.pci_address(), "0000:06:00.0");
}

TEST_F(AmdHost, ALaterCardIsNamedByItsDriverOrElseByAmdSmi) {
  Write("sys/class/kfd/kfd/topology/nodes/2/properties",
        "simd_count 1\ndevice_id 30115\nlocation_id 1280\ndrm_render_minor 2\n");
  EXPECT_EQ(Gpus(Amd()).at(0).device.name(), "AMD GPU 0x75a3");
  Tool("amd-smi", "static*) echo '    MARKET_NAME: AMD Instinct MI300X HF';;");
  EXPECT_EQ(Gpus(Amd()).at(0).device.model(), "mi300");
  WriteCard("product_name", "AMD Instinct MI355X OAM\n");
  EXPECT_EQ(Gpus(Amd()).at(0).device.name(), "AMD Instinct MI355X OAM");
  EXPECT_EQ(Gpus(Amd()).at(0).device.model(), "mi355");
}

TEST_F(AmdHost, StrayBytesInAFileBecomeText) {
  Write("sys/module/amdgpu/version", "6.\xff\n");
  EXPECT_EQ(Gpus(Amd()).at(0).driver_version, "6.\uFFFD");
}

TEST_F(AmdHost, SlurmsRepeatedMaskIsOneGrant) {
  Set("ROCR_VISIBLE_DEVICES", "2");
  Set("CUDA_VISIBLE_DEVICES", "2");
  ASSERT_THAT(Ids(Amd()), ElementsAre("GPU-0000000000000006/1"));
  EXPECT_EQ(Gpus(Amd())[0].env.at("ROCR_VISIBLE_DEVICES"), "2");
  EXPECT_EQ(Gpus(Amd())[0].env.at("CUDA_VISIBLE_DEVICES"), std::nullopt);
  Set("ROCR_VISIBLE_DEVICES", "2,0");
  Set("HIP_VISIBLE_DEVICES", "1");
  EXPECT_THAT(Ids(Amd()), ElementsAre("GPU-0000000000000005"));
}

TEST_F(AmdHost, APodCountsOnlyTheNodesThatItCanOpen) {
  RemoveTree(root() / "dev/dri/renderD2");
  RemoveTree(root() / "dev/dri/renderD9");
  ASSERT_THAT(Ids(Amd()), ElementsAre("GPU-0000000000000006/1"));
  EXPECT_EQ(Gpus(Amd())[0].env.at("ROCR_VISIBLE_DEVICES"), "0");
  RemoveTree(root() / "dev/dri");
  EXPECT_THAT(ErrorText(GpusOf(Amd(), root())), HasSubstr("cannot open"));
}

TEST_F(AmdHost, StateComesFromTheDriversFiles) {
  WriteCard("hwmon/hwmon3/freq1_input", "2100000000\n");
  WriteCard("hwmon/hwmon3/temp2_input", "71000\n");
  WriteCard("hwmon/hwmon3/power1_input", "640000000\n");
  WriteCard("ras/umc_err_count", "ue: 0\nce: 7\n");
  Write("sys/class/kfd/kfd/proc/1/vram_200", "4096\n");
  Write("sys/class/kfd/kfd/proc/2/vram_200", "0\n");
  Write("sys/class/kfd/kfd/proc/2/vram_900", "4096\n");
  Tool("amd-smi", "*--violation) echo '  HBM_THERMAL_VIOLATION_STATUS: ACTIVE';;");
  DeviceReader device_reader(Gpus(Amd())[0], root());
  EXPECT_EQ(device_reader.Read().reading.SerializeAsString(), Proto<v1::DeviceReading>(R"(
      clock_mhz: 2100 temperature_celsius: 71 power_watts: 640 throttled_by: "heat of the memory"
      corrected_ecc_errors: 7 uncorrected_ecc_errors: 0 foreign_processes: 1)")
                                                                  .SerializeAsString());
  EXPECT_EQ(device_reader.HealthError(), "");
  WriteCard("ras/gpu_vram_bad_pages", "0x00000001 : 0x00001000 : R\n0x00000002 : 0x00001000 : F\n");
  EXPECT_THAT(device_reader.Read().health_error, HasSubstr("bad page"));
  RemoveTree(root() / kCard);
  EXPECT_THAT(device_reader.HealthError(), HasSubstr("left the PCI bus"));
}

class IntelHost : public FakeHost {
 protected:
  IntelHost() {
    Write("list.json", R"json({"device_list": [
      {"device_id": 0, "device_name": "Intel(R) Data Center GPU Max 1550", "pci_bdf_address": "0000:3a:00.0"},
      {"device_id": 1, "device_name": "Intel(R) Graphics [0x0bd6]", "pci_device_id": "0xbd6",
       "pci_bdf_address": "0000:29:00.0"}]})json");
    Tool("xpu-smi", R"(
      'discovery -j') cat list.json;;
      discovery*) echo '{"number_of_tiles": 2, "memory_physical_size_byte": "128000"}';;
      health*) cat health.txt;;
      *--frequencyrange*) ;;)");
  }
};

TEST_F(IntelHost, EachTileIsADeviceUnlessTheHierarchySaysOtherwise) {
  ASSERT_THAT(Ids(Intel()),
              ElementsAre("0000:29:00.0/0", "0000:29:00.0/1", "0000:3a:00.0/0", "0000:3a:00.0/1"));
  const LocalDevice tile = Gpus(Intel())[1];
  EXPECT_EQ(tile.device.model(), "pvc");
  EXPECT_EQ(tile.device.partition(), "tile");
  EXPECT_EQ(tile.device.memory_bytes(), 64000);
  Set("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
  ASSERT_THAT(Ids(Intel()), ElementsAre("0000:29:00.0", "0000:3a:00.0"));
  EXPECT_EQ(Gpus(Intel())[1].device.memory_bytes(), 128000);
  EXPECT_EQ(Gpus(Intel())[1].env.at("ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE");
}

TEST_F(IntelHost, AMaskCountsTilesOrUnderSlurmCards) {
  Set("ZE_AFFINITY_MASK", "1");
  EXPECT_THAT(Ids(Intel()), ElementsAre("0000:29:00.0/1"));
  Set("SLURM_JOB_ID", "7");
  EXPECT_THAT(Ids(Intel()), ElementsAre("0000:3a:00.0/0", "0000:3a:00.0/1"));
  Set("ZE_AFFINITY_MASK", "1.1");
  ASSERT_THAT(Ids(Intel()), ElementsAre("0000:3a:00.0/1"));
  EXPECT_EQ(Gpus(Intel())[0].env.at("ZE_AFFINITY_MASK"), "3");
  EXPECT_EQ(Gpus(Intel())[0].env.at("ZE_FLAT_DEVICE_HIERARCHY"), "FLAT");
}

TEST_F(IntelHost, HealthReportsHeatAndBadMemory) {
  Write("health.txt",
        "| 4. GPU Memory    | Status: Critical |\n|  | Description: Replace it. |\n"
        "| 6. GPU Frequency | Status: Warning  |\n|  | Description: Throttled by |\n"
        "|                  | thermal excursion. |\n");
  const DeviceState state = DeviceReader(Gpus(Intel())[0], root()).Read();
  EXPECT_THAT(state.health_error, HasSubstr("Replace it."));
  EXPECT_EQ(state.slowdown, "Throttled by thermal excursion.");
}

TEST_F(IntelHost, ATileLocksItsOwnClock) {
  ASSERT_OK(Intel().lock_clocks(Gpus(Intel())[1], 1200));
  EXPECT_THAT(Read("calls"),
              testing::EndsWith("-d 0000:29:00.0 -t 1 --frequencyrange 1200,1200\n"));
}

TEST_F(IntelHost, NonsenseGivesNoDevices) {
  for (const char* text : {"Error: no driver", "[]", R"({"device_list": [7, {}]})", ""}) {
    Write("list.json", text);
    EXPECT_THAT(Ids(Intel()), IsEmpty()) << text;
  }
}

TEST_F(IntelHost, ADeeplyNestedValueIsPassedOver) {
  const std::string nest = std::string(200'000, '[') + std::string(200'000, ']');
  Write("list.json", absl::StrCat(R"({"device_list": [{"device_name": )", nest,
                                  R"(, "pci_bdf_address": "0000:3a:00.0"}]})"));
  EXPECT_THAT(Ids(Intel()), ElementsAre("0000:3a:00.0/0", "0000:3a:00.0/1"));
}

}  // namespace
}  // namespace tandem
