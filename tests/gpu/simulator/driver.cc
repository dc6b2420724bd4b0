// The driver's functions that PyTorch and Triton call. A kernel loaded through the driver, such as
// Triton's, takes time but computes nothing. build.py adds failing stubs for the other functions.
// The runtime and the driver use the same numbers for errors and attributes, so casts convert them.

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "process.h"
#include "streams.h"

namespace simulator {
namespace {

CUresult ToResult(cudaError_t error) { return static_cast<CUresult>(error); }

CUresult Unsupported() { return CUDA_ERROR_NOT_SUPPORTED; }

// Contexts, modules and functions have no content, so they all share one handle.
template <typename Handle>
CUresult GiveHandle(Handle* handle) {
  static int object = 0;
  *handle = reinterpret_cast<Handle>(&object);
  return ToResult(EnsureContext());
}

CUresult LaunchEmptyKernel(CUstream stream) {
  if (const cudaError_t error = Start()) return ToResult(error);
  return ToResult(Launch(stream, KernelLength(0)));
}

}  // namespace

extern "C" {

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(Unsupported);
  if (result != nullptr) *result = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

CUresult cuInit(unsigned /*flags*/) { return ToResult(Start()); }
CUresult cuDriverGetVersion(int* version) { return ToResult(cudaDriverGetVersion(version)); }
CUresult cuDeviceGetCount(int* count) { return ToResult(cudaGetDeviceCount(count)); }

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the GPU simulator refused a call";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ToResult(Start());
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return ToResult(cudaDeviceGetAttribute(value, static_cast<cudaDeviceAttr>(attribute), device));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  const cudaError_t error = Start();
  *flags = 0;
  *is_active = error == cudaSuccess && Devices().at(device).bytes != nullptr;
  return ToResult(error);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  return GiveHandle(context);
}

CUresult cuCtxGetCurrent(CUcontext* context) { return GiveHandle(context); }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* device) { return ToResult(cudaGetDevice(device)); }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER) return Unsupported();
  *static_cast<CUdeviceptr*>(value) = pointer;
  return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule* module, const char* /*path*/) { return GiveHandle(module); }
CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) { return GiveHandle(module); }
CUresult cuModuleUnload(CUmodule /*module*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* /*name*/) {
  return GiveHandle(function);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*function*/) {
  *value = 0;
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = 1024;
  if (attribute == CU_FUNC_ATTRIBUTE_NUM_REGS) *value = 32;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction /*function*/, CUfunction_attribute /*attribute*/,
                            int /*value*/) {
  return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction /*function*/, CUfunc_cache /*configuration*/) {
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction /*function*/, unsigned /*grid_x*/, unsigned /*grid_y*/,
                        unsigned /*grid_z*/, unsigned /*block_x*/, unsigned /*block_y*/,
                        unsigned /*block_z*/, unsigned /*shared_bytes*/, CUstream stream,
                        void** /*arguments*/, void** /*extra*/) {
  return LaunchEmptyKernel(stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction /*function*/,
                          void** /*arguments*/, void** /*extra*/) {
  return LaunchEmptyKernel(launch->hStream);
}

}  // extern "C"
}  // namespace simulator
