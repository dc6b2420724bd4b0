// The runtime's functions that allocate, copy and set memory. Device memory is host memory, which
// takes no RAM until it is written.

#include <cuda_runtime_api.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "process.h"
#include "streams.h"

namespace simulator {
namespace {

// A memset of this size counts as an L2 cache flush. tandem sets 512 MiB, and Triton 256 MB.
constexpr uint64_t kMinFlushBytes = 128 * kMebibyte;
constexpr uint64_t kTandemFlushBytes = 512 * kMebibyte;

struct Allocation {
  size_t bytes = 0;
  cudaMemoryType type = cudaMemoryTypeUnregistered;
  int ordinal = 0;
};

std::map<const char*, Allocation>& Allocations() {
  static auto* const kAllocations = new std::map<const char*, Allocation>;
  return *kAllocations;
}

Allocation AllocationAround(const void* pointer) {
  const std::lock_guard lock(ProcessMutex());
  const char* address = static_cast<const char*>(pointer);
  const auto next = Allocations().upper_bound(address);
  if (next == Allocations().begin()) return {};
  const auto& [first, allocation] = *std::prev(next);
  return address < first + allocation.bytes ? allocation : Allocation{};
}

uint64_t FreeBytes() {
  const Device& device = CurrentDevice();
  const uint64_t used = *device.bytes + BytesOfOtherProcesses(device.card);
  return ProcessSettings().memory_bytes - std::min(used, ProcessSettings().memory_bytes);
}

cudaError_t Map(void** pointer, size_t bytes, cudaMemoryType type) {
  *pointer = nullptr;
  if (bytes == 0) return cudaSuccess;
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return cudaErrorMemoryAllocation;
  Allocations()[static_cast<char*>(mapped)] = {bytes, type, CurrentOrdinal()};
  if (type == cudaMemoryTypeDevice) *CurrentDevice().bytes += bytes;
  *pointer = mapped;
  return cudaSuccess;
}

cudaError_t Unmap(void* pointer) {
  return WithContext([&] {
    if (pointer == nullptr) return cudaSuccess;
    const auto entry = Allocations().extract(static_cast<char*>(pointer));
    if (entry.empty()) return cudaErrorInvalidValue;
    const auto [bytes, type, ordinal] = entry.mapped();
    munmap(pointer, bytes);
    if (type == cudaMemoryTypeDevice) *Devices()[ordinal].bytes -= bytes;
    return cudaSuccess;
  });
}

// A large range is zeroed by giving its pages back, which costs the host almost nothing.
void Fill(void* pointer, int value, size_t bytes) {
  char* first = static_cast<char*>(pointer);
  if (value != 0 || bytes < 16 * kMebibyte) {
    std::memset(first, value, bytes);
    return;
  }
  const size_t page = getpagesize();
  const size_t head = (page - reinterpret_cast<uintptr_t>(first) % page) % page;
  const size_t tail = (bytes - head) % page;
  std::memset(first, 0, head);
  madvise(first + head, bytes - head - tail, MADV_DONTNEED);
  std::memset(first + bytes - tail, 0, tail);
}

cudaError_t LaunchWrite(cudaStream_t stream, Duration length, void* destination, size_t bytes,
                        const std::function<void()>& write) {
  if (const cudaError_t error = Launch(stream, length, write)) return error;
  SaveIfCapturing(stream, destination, bytes);
  write();
  return cudaSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return WithContext([&] {
    const AllocationLock lock;
    if (bytes > FreeBytes()) return cudaErrorMemoryAllocation;
    return Map(pointer, bytes, cudaMemoryTypeDevice);
  });
}

// Waits for the device, as the real cudaFree does.
cudaError_t cudaFree(void* pointer) {
  if (pointer != nullptr) {
    if (const cudaError_t error = cudaDeviceSynchronize()) return error;
  }
  return Unmap(pointer);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return WithContext([&] { return Map(pointer, bytes, cudaMemoryTypeHost); });
}

cudaError_t cudaFreeHost(void* pointer) { return Unmap(pointer); }

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return WithContext([&] {
    *free = FreeBytes();
    *total = ProcessSettings().memory_bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return WithContext([&] {
    const Allocation allocation = AllocationAround(pointer);
    *attributes = {.type = allocation.type, .device = allocation.ordinal};
    if (allocation.type != cudaMemoryTypeUnregistered) {
      attributes->devicePointer = const_cast<void*>(pointer);
    }
    return cudaSuccess;
  });
}

// A copy into pageable memory waits for the stream, in spite of the function's name.
cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  if (const cudaError_t error = Start()) return Report(error);
  const cudaError_t error = LaunchWrite(stream, KernelLength(2 * bytes), destination, bytes,
                                        [=] { std::memmove(destination, source, bytes); });
  const bool is_pageable = AllocationAround(destination).type == cudaMemoryTypeUnregistered;
  return error == cudaSuccess && is_pageable ? cudaStreamSynchronize(stream) : error;
}

cudaError_t cudaMemcpy(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t error = cudaMemcpyAsync(destination, source, bytes, kind, nullptr);
  return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  if (const cudaError_t error = Start()) return Report(error);
  const Duration length =
      bytes < kMinFlushBytes
          ? KernelLength(bytes)
          : FromSeconds(ProcessSettings().flush_seconds * bytes / kTandemFlushBytes);
  return LaunchWrite(stream, length, pointer, bytes, [=] { Fill(pointer, value, bytes); });
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return cudaMemsetAsync(pointer, value, bytes, nullptr);
}

}  // extern "C"
}  // namespace simulator
