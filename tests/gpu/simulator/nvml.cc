// The NVML functions that PyTorch looks up. Unlike CUDA, NVML leaves later forks usable, and
// ignores CUDA_VISIBLE_DEVICES. PyPI's wheels have no nvml.h, so a device's handle is a number
// here.

#include <cstdio>

#include "machine.h"

namespace simulator {
namespace {

constexpr int kSuccess = 0;
constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;

}  // namespace

extern "C" {

int nvmlInit() { return kSuccess; }
int nvmlInit_v2() { return kSuccess; }
int nvmlShutdown() { return kSuccess; }

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = kCudaVersion;
  return kSuccess;
}

int nvmlDeviceGetCount_v2(int* count) {
  *count = ReadSettings().cards;
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(int card, intptr_t* handle) {
  *handle = card + 1;
  return card < ReadSettings().cards ? kSuccess : kInvalidArgument;
}

// The address is "domain:bus:device.function", in hexadecimal.
int nvmlDeviceGetHandleByPciBusId_v2(const char* address, intptr_t* handle) {
  const std::string text = address;
  const int bus = std::stoi(text.substr(text.find(':') + 1), nullptr, 16);
  return nvmlDeviceGetHandleByIndex_v2(bus - PciBus(0), handle);
}

int nvmlDeviceGetUUID(intptr_t handle, char* uuid, unsigned size) {
  std::snprintf(uuid, size, "%s", CardUuid(handle - 1).c_str());
  return kSuccess;
}

// Lists no process: PyTorch uses the list only in its out-of-memory message.
int nvmlDeviceGetComputeRunningProcesses(intptr_t /*handle*/, unsigned* count) {
  *count = 0;
  return kSuccess;
}

int nvmlDeviceGetNvLinkRemoteDeviceType() { return kNotSupported; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2() { return kNotSupported; }
int nvmlDeviceGetGpuFabricInfoV() { return kNotSupported; }

}  // extern "C"
}  // namespace simulator
