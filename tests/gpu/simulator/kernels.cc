// The runtime's functions that register and launch kernels compiled by nvcc. Only the kernel of
// torch.cuda._sleep() runs. Any other kernel fails, since skipping it would give wrong values.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <string_view>
#include <unordered_map>

#include "process.h"
#include "streams.h"

namespace simulator {
namespace {

// The arguments of `<<<...>>>`, on their way from the caller to the function that nvcc generates.
struct CallConfiguration {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

thread_local CallConfiguration configuration;

std::unordered_map<const void*, const char*>& KernelNames() {
  static auto* const kNames = new std::unordered_map<const void*, const char*>;
  return *kNames;
}

cudaError_t LaunchKernel(const void* kernel, void** arguments, cudaStream_t stream) {
  return WithContext([&] {
    const auto found = KernelNames().find(kernel);
    const char* name = found != KernelNames().end() ? found->second : "that has no name";
    if (std::string_view(name).find("spin_kernel") == std::string_view::npos) {
      std::fprintf(stderr, "The GPU simulator cannot run the CUDA kernel %s\n", name);
      return cudaErrorNotSupported;
    }
    const int64_t cycles = *static_cast<int64_t*>(arguments[0]);
    return Launch(stream, FromSeconds(cycles / (kBusyMegahertz * 1e6)));
  });
}

}  // namespace

// The functions that start with underscores are called by nvcc's code, and are in no public header.
extern "C" {

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }
void __cudaRegisterFatBinaryEnd() {}
void __cudaUnregisterFatBinary() {}
void __cudaRegisterVar() {}

void __cudaRegisterFunction(void** /*binary*/, const char* kernel, const char* name) {
  const std::lock_guard lock(ProcessMutex());
  KernelNames()[kernel] = name;
}

cudaError_t __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return cudaSuccess;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configuration = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       cudaStream_t* stream) {
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *stream = configuration.stream;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 /*grid*/, dim3 /*block*/, void** arguments,
                               size_t /*shared_bytes*/, cudaStream_t stream) {
  return LaunchKernel(kernel, arguments, stream);
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 /*grid*/, dim3 /*block*/, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t stream) {
  return LaunchKernel(kernel, arguments, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* kernel,
                                void** arguments) {
  return LaunchKernel(kernel, arguments, launch->stream);
}

}  // extern "C"
}  // namespace simulator
