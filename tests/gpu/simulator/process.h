// CUDA's state in one process: whether CUDA has started, the devices, and the last error.

#ifndef TANDEM_TESTS_GPU_SIMULATOR_PROCESS_H_
#define TANDEM_TESTS_GPU_SIMULATOR_PROCESS_H_

#include <driver_types.h>

#include <mutex>

#include "machine.h"

namespace simulator {

struct Device {
  int card = 0;
  // The memory that this process holds on the card. It is null until the process has a context.
  std::atomic<uint64_t>* bytes = nullptr;
};

// Starts CUDA in this process if necessary. Fails in a fork of a process that had started CUDA.
cudaError_t Start();

// These three functions need a successful Start(), which reads the settings.
const Settings& ProcessSettings();
std::vector<Device>& Devices();
Device& CurrentDevice();

// Returns this thread's index into Devices().
int& CurrentOrdinal();

// Remembers a failure for this thread's cudaGetLastError(), and returns it.
cudaError_t Report(cudaError_t error);

// Guards the devices, allocations, streams and events of this process.
std::recursive_mutex& ProcessMutex();

// Starts CUDA, and creates the current device's context if need be.
cudaError_t EnsureContext();

// Runs the body of an API function that needs a context, under the mutex.
template <typename Body>
cudaError_t WithContext(const Body& body) {
  if (const cudaError_t error = EnsureContext()) return Report(error);
  const std::lock_guard lock(ProcessMutex());
  return Report(body());
}

}  // namespace simulator

#endif  // TANDEM_TESTS_GPU_SIMULATOR_PROCESS_H_
