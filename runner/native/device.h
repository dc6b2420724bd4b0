// Opens and configures the one device that a subject runs on.
#ifndef TANDEM_RUNNER_NATIVE_DEVICE_H_
#define TANDEM_RUNNER_NATIVE_DEVICE_H_

#include <c10/core/Device.h>

#include <cstdint>

#include "runner/native/json.h"

namespace tandem::native {

// Applies the Python subject's thread count and settings, and starts the thread pool and the device
// so that no timed call does.
c10::Device OpenDevice(const Json& settings);

// Returns once all queued work is done.
void Synchronize(c10::Device device);

// Returns a DeviceMemory message. It is empty for a CPU, a device that has failed, and a LibTorch
// before 2.10.
Json DescribeMemory(c10::Device device);

void Reseed(uint64_t seed);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_DEVICE_H_
