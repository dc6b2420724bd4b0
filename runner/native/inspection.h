// Measures a program's memory, waits and profile with untimed calls.
#ifndef TANDEM_RUNNER_NATIVE_INSPECTION_H_
#define TANDEM_RUNNER_NATIVE_INSPECTION_H_

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <string>

namespace tandem::native {

using Call = std::function<void()>;

// Returns the peak of the bytes that the call allocated on the device.
uint64_t PeakBytes(const Call& call, c10::Device device);

// Returns whether the call waits for something that could progress while its process is stopped.
bool CallBlocks(const Call& call);

// Writes a Chrome trace of a few calls.
void WriteProfile(const Call& call, c10::Device device, const std::string& path);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_INSPECTION_H_
