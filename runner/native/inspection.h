// What untimed calls can find out about a program.
#ifndef TANDEM_RUNNER_NATIVE_INSPECTION_H_
#define TANDEM_RUNNER_NATIVE_INSPECTION_H_

#include <c10/core/Device.h>

#include <cstdint>
#include <functional>
#include <string>

namespace tandem::native {

using Call = std::function<void()>;

// The most that the call had allocated on the device at once.
uint64_t PeakBytes(const Call& call, c10::Device device);

// Whether the call waits for something, which could go on while its process is stopped.
bool Blocks(const Call& call);

// Writes a Chrome trace of a few calls.
void WriteProfile(const Call& call, c10::Device device, const std::string& path);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_INSPECTION_H_
