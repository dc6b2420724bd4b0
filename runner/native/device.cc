#include "runner/native/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/ones.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/version.h>

#include <exception>
#include <string>

#include "runner/native/failure.h"

namespace tandem::native {
namespace {

// Enough to start the thread pool: LibTorch uses one thread for fewer than 32768 elements.
constexpr int64_t kParallelElements = 1 << 16;

// Applies the Python subject's settings. A setting that Python could not read is absent.
void SetSwitches(const Json& switches) {
  at::Context& context = at::globalContext();
  for (const auto& [name, value] : switches.items()) {
    if (name == "float32_matmul_precision") {
      context.setFloat32MatmulPrecision(value.get<std::string>());
    }
    if (name == "deterministic") context.setDeterministicAlgorithms(value[0], value[1]);
    if (name == "cudnn_tf32") context.setAllowTF32CuDNN(value);
    if (name == "cudnn_benchmark") context.setBenchmarkCuDNN(value);
    if (name == "cudnn_deterministic") context.setDeterministicCuDNN(value);
    // Without an XPU, even setting this to false prints a warning.
    if (name == "onednn_tf32" && value == true) context.setAllowTF32OneDNN(true);
    if (name == "mkldnn") context.setUserEnabledMkldnn(value);
  }
}

}  // namespace

c10::Device OpenDevice(const Json& settings) {
  SetSwitches(settings.at("switches"));
  at::set_num_threads(settings.at("threads"));
  at::ones({kParallelElements}).exp_();

  const c10::Device kind(settings.at("device").get<std::string>());
  if (!c10::impl::hasDeviceGuardImpl(kind.type())) {
    throw Failure(kUnsupported, "tandem-native was built against a LibTorch without " + kind.str());
  }
  return at::ones({1}, at::TensorOptions(kind)).device();
}

void Synchronize(c10::Device device) {
  if (device.is_cpu()) return;
  c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
}

Json DescribeMemory([[maybe_unused]] c10::Device device) {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10
  if (device.is_cpu()) return Json::object();
  try {
    c10::DeviceAllocator* allocator = c10::getDeviceAllocator(device.type());
    const auto [free, total] = allocator->getMemoryInfo(device.index());
    const auto statistics = allocator->getDeviceStats(device.index());
    // Element 0 of each statistic is the total over all of the allocator's pools.
    return {{"total_bytes", total},
            {"free_bytes", free},
            {"peak_bytes", statistics.reserved_bytes[0].peak},
            {"failed_allocations", statistics.num_ooms + statistics.num_alloc_retries}};
  } catch (const std::exception&) {
    return Json::object();
  }
#else
  return Json::object();
#endif
}

void Reseed(uint64_t seed) { at::manual_seed(seed); }

}  // namespace tandem::native
