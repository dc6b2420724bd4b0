#include "process.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace simulator {
namespace {

struct Process {
  Settings settings = ReadSettings();
  std::vector<Device> devices;
};

// Never freed, because PyTorch calls CUDA while the process exits.
Process* process = nullptr;
bool is_forked = false;
thread_local cudaError_t last_error = cudaSuccess;

// Replaces PyTorch's CUDA kernels, in Python and in a C++ program alike; see operators.cc.
void LoadOperators() {
  const char* library = std::getenv("CUDA_SIMULATOR_OPERATORS");
  if (library == nullptr || dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  if (dlopen(library, RTLD_NOW) == nullptr) {
    std::fprintf(stderr, "The GPU simulator cannot load its operators: %s\n", dlerror());
    std::abort();
  }
}

}  // namespace

cudaError_t Start() {
  static std::once_flag once;
  std::call_once(once, [] {
    process = new Process;
    for (const int card : VisibleCards(process->settings)) process->devices.push_back({card});
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    LoadOperators();
  });
  if (is_forked) return cudaErrorInitializationError;
  return process->devices.empty() ? cudaErrorNoDevice : cudaSuccess;
}

const Settings& ProcessSettings() { return process->settings; }
std::vector<Device>& Devices() { return process->devices; }
Device& CurrentDevice() { return process->devices[CurrentOrdinal()]; }

int& CurrentOrdinal() {
  thread_local int ordinal = 0;
  return ordinal;
}

cudaError_t Report(cudaError_t error) {
  if (error != cudaSuccess && error != cudaErrorNotReady) last_error = error;
  return error;
}

std::recursive_mutex& ProcessMutex() {
  static auto* const kMutex = new std::recursive_mutex;
  return *kMutex;
}

cudaError_t EnsureContext() {
  if (const cudaError_t error = Start()) return error;
  const std::lock_guard lock(ProcessMutex());
  Device& device = CurrentDevice();
  if (device.bytes != nullptr) return cudaSuccess;
  const AllocationLock allocation_lock;
  const Settings& settings = ProcessSettings();
  if (BytesOfOtherProcesses(device.card) + settings.context_bytes > settings.memory_bytes) {
    return cudaErrorMemoryAllocation;
  }
  device.bytes = ClaimEntry(device.card);
  if (device.bytes == nullptr) return cudaErrorDevicesUnavailable;
  *device.bytes = settings.context_bytes;
  return cudaSuccess;
}

}  // namespace simulator

cudaError_t cudaGetLastError() { return std::exchange(simulator::last_error, cudaSuccess); }
cudaError_t cudaPeekAtLastError() { return simulator::last_error; }
