// The one device that a subject runs on.
#ifndef TANDEM_RUNNER_NATIVE_DEVICE_H_
#define TANDEM_RUNNER_NATIVE_DEVICE_H_

#include <c10/core/Device.h>

#include <cstdint>

#include "runner/native/json.h"

namespace tandem::native {

// Gives LibTorch the threads and switches that the Python subject had, and pays for the start of
// its thread pool and its device.
c10::Device OpenDevice(const Json& settings);

// Returns once all queued work is done.
void Synchronize(c10::Device device);

// Returns a DeviceMemory message. It is empty for a CPU, a device that has failed, and a LibTorch
// before 2.10.
Json DescribeMemory(c10::Device device);

void Reseed(uint64_t seed);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_DEVICE_H_
