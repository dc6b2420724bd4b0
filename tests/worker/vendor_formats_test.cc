// Tests the vendors' readers on made-up output that has the full layout of the real tools' output:
// unrelated fields, units, headings and borders. recordings_test.cc checks real output, if present.

#include "absl/strings/str_join.h"
#include "tests/worker/fake_host.h"
#include "worker/device/device_reader.h"

namespace tandem {
namespace {

class VendorFormats : public FakeHost {
 protected:
  using Fields = std::map<std::string, std::string>;

  // Fakes nvidia-smi for one busy card with two processes. `changes` replace the card's fields.
  std::vector<LocalDevice> NvidiaGpus(Fields changes) {
    changes.merge(Fields{{"timestamp", "2026/03/02 17:40:11.208"},
                         {"index", "0"},
                         {"uuid", "GPU-1f2e3d4c-5b6a-7988-a7b6-c5d4e3f20110"},
                         {"name", "NVIDIA H100 PCIe"},
                         {"driver_version", "575.20.03"},
                         {"pci.bus_id", "00000000:C1:00.0"},
                         {"compute_cap", "9.0"},
                         {"compute_mode", "Default"},
                         {"display_mode", "[Requested functionality has been deprecated]"},
                         {"mig.mode.current", "Disabled"},
                         {"memory.total [MiB]", "81000 MiB"},
                         {"memory.used [MiB]", "3072 MiB"},
                         {"clocks.current.sm [MHz]", "1695 MHz"},
                         {"clocks.current.memory [MHz]", "1593 MHz"},
                         {"temperature.gpu", "64"},
                         {"power.draw [W]", "312.25 W"},
                         {"ecc.errors.corrected.volatile.total", "4"},
                         {"ecc.errors.uncorrected.volatile.total", "0"},
                         {"remapped_rows.failure", "No"},
                         {"gpu_recovery_action", "None"},
                         {"clocks_event_reasons.active", "0x0000000000000000"},
                         {"clocks_event_reasons_counters.sw_power_cap [us]", "7250000 us"},
                         {"clocks_event_reasons_counters.sw_thermal_slowdown [us]", "30 us"},
                         {"clocks_event_reasons_counters.hw_thermal_slowdown [us]", "5 us"},
                         {"clocks_event_reasons_counters.hw_power_brake_slowdown [us]", "0 us"}});
    std::vector<std::string> titles;
    std::vector<std::string> values;
    for (const auto& [title, value] : changes) {
      titles.push_back(title);
      values.push_back(value);
    }
    NvidiaTool();
    Write("gpus.csv",
          absl::StrCat(absl::StrJoin(titles, ", "), "\n", absl::StrJoin(values, ", "), "\n"));
    Write("apps.csv",
          "timestamp, gpu_name, gpu_bus_id, gpu_serial, gpu_uuid, pid, process_name\n"
          "2026/03/02 17:40:11.300, H100, 00000000:C1:00.0, 7, GPU-1f2e, 5000001, /opt/train\n"
          "2026/03/02 17:40:11.300, H100, 00000000:C1:00.0, 7, GPU-1f2e, 5000002, /opt/serve\n");
    return Gpus(Nvidia());
  }

  // Adds a node with one compute die to the amdgpu driver's topology.
  void AddAmdNode(int node, int pci_device_id, int location) {
    const std::string folder = absl::StrCat("sys/class/kfd/kfd/topology/nodes/", node);
    Write(folder + "/properties",
          absl::StrCat("cpu_cores_count 0\nsimd_count 152\nsimd_id_base 2147480000\n",
                       "vendor_id 4098\ndevice_id ", pci_device_id, "\nlocation_id ", location,
                       "\ndomain 0\ndrm_render_minor ", 128 + node, "\nunique_id ",
                       uint64_t{0xf123456789ab0000} + (location >> 8), "\nnum_xcc 1\n"));
    Write(folder + "/mem_banks/0/properties", "heap_type 1\nsize_in_bytes 25769803776\nflags 0\n");
    Write(absl::StrCat("dev/dri/renderD", 128 + node), "");
  }
};

TEST_F(VendorFormats, ABusyNvidiaCard) {
  const LocalDevice gpu = NvidiaGpus({}).at(0);
  EXPECT_EQ(gpu.device.model(), "h100");
  EXPECT_EQ(gpu.device.pci_address(), "0000:c1:00.0");
  EXPECT_EQ(gpu.driver_version, "575.20.03");
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.reading.SerializeAsString(), Proto<v1::DeviceReading>(R"(
      clock_mhz: 1695 memory_clock_mhz: 1593 temperature_celsius: 64 power_watts: 312.25
      corrected_ecc_errors: 4 uncorrected_ecc_errors: 0 foreign_processes: 2
      used_memory_bytes: 3221225472 power_capped_seconds: 7.25)")
                                                   .SerializeAsString());
  EXPECT_EQ(state.slowdown_counter, 35);
  EXPECT_EQ(state.health_error, "");
}

TEST_F(VendorFormats, AnNvidiaCardInThreeInstances) {
  Write("list.txt",
        "GPU 0: NVIDIA H100 PCIe (UUID: GPU-1f2e3d4c-5b6a-7988-a7b6-c5d4e3f20110)\n"
        "  MIG 4g.40gb     Device  0: (UUID: MIG-aaaa1111-2222-3333-4444-555566667777)\n"
        "  MIG 2g.20gb     Device  1: (UUID: MIG-bbbb1111-2222-3333-4444-555566667777)\n"
        "  MIG 1g.10gb     Device  2: (UUID: MIG-cccc1111-2222-3333-4444-555566667777)\n");
  const std::vector<LocalDevice> gpus = NvidiaGpus({{"mig.mode.current", "Enabled"}});
  ASSERT_EQ(gpus.size(), 3);
  EXPECT_EQ(gpus[0].device.partition(), "4g.40gb");
  EXPECT_EQ(gpus[2].device.id(), "MIG-cccc1111-2222-3333-4444-555566667777");
  const DeviceState state = DeviceReader(gpus[2], root()).Read();
  // The card's processes may be on another instance.
  EXPECT_FALSE(state.reading.has_foreign_processes());
  EXPECT_EQ(state.health_error, "");
}

TEST_F(VendorFormats, AGeForceWithoutEcc) {
  const std::vector<LocalDevice> gpus =
      NvidiaGpus({{"name", "NVIDIA GeForce RTX 2070"},
                  {"compute_cap", "7.5"},
                  {"mig.mode.current", "[N/A]"},
                  {"remapped_rows.failure", "[N/A]"},
                  {"ecc.errors.corrected.volatile.total", "[N/A]"},
                  {"ecc.errors.uncorrected.volatile.total", "[N/A]"},
                  {"clocks_event_reasons_counters.sw_power_cap [us]", "9876543210 us"}});
  EXPECT_TRUE(gpus.at(0).device.lacks_bfloat16());
  const DeviceState state = DeviceReader(gpus[0], root()).Read();
  EXPECT_EQ(state.reading.clock_mhz(), 1695);
  EXPECT_FALSE(state.reading.has_uncorrected_ecc_errors());
  EXPECT_DOUBLE_EQ(state.reading.power_capped_seconds(), 9876.54321);
  EXPECT_EQ(state.health_error, "");
}

TEST_F(VendorFormats, AFirmwareTimeoutInTheKernelLog) {
  LocalDevice gpu;
  gpu.device.set_pci_address("0000:c1:00.0");
  const auto fault = [&](std::string_view text) {
    return FatalXid(absl::StrCat("[Mon Mar  2 17:41:09 2026] NVRM: ", text), gpu);
  };
  EXPECT_EQ(fault("GPU at PCI:0000:c1:00: GPU-1f2e3d4c-5b6a-7988-a7b6-c5d4e3f20110"), "");
  EXPECT_EQ(fault("Xid (PCI:0000:c1:00): 119, pid=4711, name=python, the firmware timed out"),
            "its driver reported Xid 119");
  EXPECT_EQ(fault("Xid (PCI:0000:c2:00): 119, pid=4711, name=python, the firmware timed out"), "");
}

TEST_F(VendorFormats, AnMi300xInEightPartitions) {
  Write("sys/class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 64\nsimd_count 0\n");
  // The partition is in the place of the PCI function. Node 10 must sort after node 9.
  for (int part = 0; part < 8; ++part) AddAmdNode(2 + part, 0x74a1, 0x1b00 + part);
  AddAmdNode(10, 0x74a1, 0x3d00);
  const std::vector<LocalDevice> gpus = Gpus(Amd());
  const std::vector<std::string> ids = Ids(Amd());
  ASSERT_EQ(std::set(ids.begin(), ids.end()).size(), 9);
  EXPECT_EQ(ids[7], "GPU-f123456789ab001b/7");
  EXPECT_EQ(gpus[7].device.partition(), "cpx");
  EXPECT_EQ(gpus[7].device.pci_address(), "0000:1b:00.0");
  EXPECT_EQ(gpus[8].device.pci_address(), "0000:3d:00.0");
  EXPECT_EQ(gpus[8].env.at("ROCR_VISIBLE_DEVICES"), "8");
}

TEST_F(VendorFormats, AnMi308xAndItsThrottleCounters) {
  AddAmdNode(2, 0x74a2, 0x1b00);
  const LocalDevice gpu = Gpus(Amd()).at(0);
  EXPECT_EQ(gpu.device.name(), "AMD Instinct MI308X (1 XCC)");
  EXPECT_EQ(gpu.device.memory_bytes(), 25769803776);
  Write("sys/bus/pci/devices/0000:1b:00.0/vendor", "0x1002\n");
  Write("throttle.txt", R"(GPU: 0
    THROTTLE:
        ACCUMULATION_COUNTER: 900000
        PROCHOT_ACCUMULATED: N/A
        PPT_ACCUMULATED: 41500
        SOCKET_THERMAL_ACCUMULATED: 700
        HBM_THERMAL_ACCUMULATED: 12
        PPT_VIOLATION_STATUS: NOT ACTIVE
        SOCKET_THERMAL_VIOLATION_STATUS: NOT ACTIVE
        PPT_VIOLATION_ACTIVITY: 3 %
)");
  Tool("amd-smi", "*--throttle) cat throttle.txt;;");
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.slowdown_counter, 712);
  EXPECT_DOUBLE_EQ(state.reading.power_capped_seconds(), 41.5);
  EXPECT_THAT(state.reading.throttled_by(), IsEmpty());
}

TEST_F(VendorFormats, TwoIntelCardsWithOneTileEach) {
  Write("list.json", R"json({"device_list": [
      {"device_id": 0, "device_name": "Intel(R) Data Center GPU Max 1100", "device_type": "GPU",
       "pci_bdf_address": "0000:4d:00.0", "pci_device_id": "0xbda"},
      {"device_id": 1, "device_name": "Intel(R) Data Center GPU Max 1100", "device_type": "GPU",
       "pci_bdf_address": "0000:b3:00.0", "pci_device_id": "0xbda"}]})json");
  Write("details.json", R"({"memory_physical_size_byte": "48000000000", "number_of_tiles": "1"})");
  Write("dump.txt",
        "Timestamp, DeviceId, GPU Power (W), GPU Frequency (MHz), "
        "GPU Core Temperature (Celsius Degree), GPU Memory Utilization (%), GPU Memory Used (MiB)\n"
        "09:15:02.771,    0, 88.50, 1150,  N/A, 0.14, 64.75\n");
  Write("health.txt", R"(
+------------------+----------------------------------+
| Device ID        | 0                                |
+------------------+----------------------------------+
| 4. GPU Memory    | Status: Ok                       |
|                  | Description: No fault was found. |
+------------------+----------------------------------+
| 6. GPU Frequency | Status: Ok                       |
+------------------+----------------------------------+
)");
  Write("ps.txt", R"(PID       Command     DeviceID    SHR    MEM
5000001   xpu-smi     0           0      2048
5000002   python      0           0      900000
5000003   python      1           0      900000
)");
  Write("config.txt", R"(
+-------+------+----------------------------------------------+
| GPU   | 0/0  | GPU Min Frequency(MHz): 800.0                |
|       |      | GPU Max Frequency(MHz): 800.0                |
|       |      |   Valid Options: 200, 400,600, 800           |
|       |      |       1000, 1200, 1400                       |
|       |      |                                              |
|       |      | Standby Mode: default                        |
|       |      |   Valid Options: 9000                        |
+-------+------+----------------------------------------------+
)");
  Tool("xpu-smi", R"(
    'discovery -j') cat list.json;;
    discovery*) cat details.json;;
    *--frequencyrange*) ;;
    dump* | health* | ps | config*) cat "$1.txt";;)");
  ASSERT_THAT(Ids(Intel()), ElementsAre("0000:4d:00.0", "0000:b3:00.0"));
  const LocalDevice gpu = Gpus(Intel())[0];
  EXPECT_EQ(gpu.device.partition(), "");
  EXPECT_EQ(gpu.device.memory_bytes(), 48000000000);
  const DeviceState state = DeviceReader(gpu, root()).Read();
  EXPECT_EQ(state.reading.SerializeAsString(), Proto<v1::DeviceReading>(R"(
      clock_mhz: 1150 power_watts: 88.5 foreign_processes: 1 used_memory_bytes: 67108864)")
                                                   .SerializeAsString());
  EXPECT_EQ(state.health_error, "");
  ASSERT_OK(Intel().unlock_clocks(gpu));
  EXPECT_THAT(Read("calls"), testing::EndsWith("--frequencyrange 200,1400\n"));
}

}  // namespace
}  // namespace tandem
