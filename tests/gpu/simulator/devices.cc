// The runtime's functions that find, describe and choose a device. The figures are an H100's.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>

#include "process.h"

namespace simulator {
namespace {

cudaError_t CheckOrdinal(int ordinal) {
  if (const cudaError_t error = Start()) return Report(error);
  const bool exists = ordinal >= 0 && ordinal < std::ssize(Devices());
  return Report(exists ? cudaSuccess : cudaErrorInvalidDevice);
}

cudaDeviceProp PropertiesOf(int card) {
  const Settings& settings = ProcessSettings();
  cudaDeviceProp properties{};
  std::snprintf(properties.name, sizeof properties.name, "%s", settings.name.c_str());
  std::ranges::fill(properties.uuid.bytes, UuidByte(card));
  properties.pciBusID = PciBus(card);
  properties.totalGlobalMem = settings.memory_bytes;
  properties.major = 9;
  properties.multiProcessorCount = 132;
  properties.warpSize = 32;
  properties.maxThreadsPerBlock = 1024;
  properties.maxThreadsPerMultiProcessor = 2048;
  properties.maxBlocksPerMultiProcessor = 32;
  properties.regsPerBlock = properties.regsPerMultiprocessor = 65536;
  properties.l2CacheSize = 50 * kMebibyte;
  properties.memoryBusWidth = 5120;
  properties.sharedMemPerBlock = 48 << 10;
  properties.sharedMemPerBlockOptin = 227 << 10;
  properties.sharedMemPerMultiprocessor = 228 << 10;
  std::ranges::copy(std::array{1024, 1024, 64}, properties.maxThreadsDim);
  std::ranges::copy(std::array{INT32_MAX, 65535, 65535}, properties.maxGridSize);
  return properties;
}

std::map<cudaDeviceAttr, int> AttributesOf(const cudaDeviceProp& properties) {
  return {{cudaDevAttrComputeCapabilityMajor, properties.major},
          {cudaDevAttrComputeCapabilityMinor, properties.minor},
          {cudaDevAttrMultiProcessorCount, properties.multiProcessorCount},
          {cudaDevAttrWarpSize, properties.warpSize},
          {cudaDevAttrMaxThreadsPerBlock, properties.maxThreadsPerBlock},
          {cudaDevAttrMaxThreadsPerMultiProcessor, properties.maxThreadsPerMultiProcessor},
          {cudaDevAttrMaxRegistersPerBlock, properties.regsPerBlock},
          {cudaDevAttrL2CacheSize, properties.l2CacheSize},
          {cudaDevAttrGlobalMemoryBusWidth, properties.memoryBusWidth},
          {cudaDevAttrMaxSharedMemoryPerBlock, properties.sharedMemPerBlock},
          {cudaDevAttrMaxSharedMemoryPerBlockOptin, properties.sharedMemPerBlockOptin},
          {cudaDevAttrMaxSharedMemoryPerMultiprocessor, properties.sharedMemPerMultiprocessor},
          {cudaDevAttrPciBusId, properties.pciBusID},
          {cudaDevAttrClockRate, kBusyMegahertz * 1000},
          {cudaDevAttrMemoryClockRate, kMemoryMegahertz * 1000}};
}

}  // namespace

// A function with C linkage is the same function in every namespace.
extern "C" {

cudaError_t cudaDriverGetVersion(int* version) {
  *version = kCudaVersion;
  return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = Start();
  *count = error == cudaSuccess ? std::ssize(Devices()) : 0;
  return Report(error);
}

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = CurrentOrdinal();
  return Report(Start());
}

cudaError_t cudaSetDevice(int ordinal) {
  if (const cudaError_t error = CheckOrdinal(ordinal)) return error;
  CurrentOrdinal() = ordinal;
  return Report(EnsureContext());
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  if (const cudaError_t error = CheckOrdinal(ordinal)) return error;
  *properties = PropertiesOf(Devices()[ordinal].card);
  return cudaSuccess;
}

// An attribute that is not listed is 0, which says that the device lacks the feature.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  if (const cudaError_t error = CheckOrdinal(ordinal)) return error;
  *value = AttributesOf(PropertiesOf(Devices()[ordinal].card))[attribute];
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can_access, int /*ordinal*/, int /*peer*/) {
  *can_access = 0;
  return cudaSuccess;
}

}  // extern "C"
}  // namespace simulator
