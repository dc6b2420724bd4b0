#include "runner/native/inspection.h"

#include <ATen/record_function.h>
#include <c10/util/ThreadLocalDebugInfo.h>
#include <sys/resource.h>
#include <torch/csrc/autograd/profiler_kineto.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <mutex>
#include <set>

#include "runner/native/device.h"
#include "runner/native/failure.h"

namespace tandem::native {
namespace {

namespace profiler = torch::profiler::impl;

constexpr int kProfiledCalls = 3;
// A page fault may block a call that otherwise never waits.
constexpr int kBlockingTries = 3;

// Tracks peak memory. It poses as a profiler, because allocators report blocks to the profiler.
class AllocationTracker : public profiler::ProfilerStateBase {
 public:
  explicit AllocationTracker(c10::DeviceType type)
      : ProfilerStateBase(profiler::ProfilerConfig(profiler::ProfilerState::Disabled)),
        type_(type) {}

  profiler::ActiveProfilerType profilerType() override {
    return profiler::ActiveProfilerType::NONE;
  }
  bool memoryProfilingEnabled() const override { return true; }

  void reportMemoryUsage(void* /*block*/, int64_t bytes, size_t /*allocated*/, size_t /*reserved*/,
                         c10::Device device) override {
    if (device.type() != type_) return;
    const std::scoped_lock lock(state_mutex_);
    bytes_ += bytes;
    peak_ = std::max(peak_, bytes_);
  }

  int64_t peak() const { return peak_; }

 private:
  c10::DeviceType type_;
  int64_t bytes_ = 0;
  int64_t peak_ = 0;
};

int64_t VoluntarySwitches() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

uint64_t PeakBytes(const Call& call, c10::Device device) {
  const auto watcher = std::make_shared<AllocationTracker>(device.type());
  const c10::DebugInfoGuard watching(c10::DebugInfoKind::PROFILER_STATE, watcher);
  call();
  return watcher->peak();
}

bool CallBlocks(const Call& call) {
  for (int i = 0; i < kBlockingTries; ++i) {
    const int64_t before = VoluntarySwitches();
    call();
    if (VoluntarySwitches() == before) return false;
  }
  return true;
}

void WriteProfile(const Call& call, c10::Device device, const std::string& path) {
  std::set<profiler::ActivityType> activities = {profiler::ActivityType::CPU};
  if (device.is_cuda()) activities.insert(profiler::ActivityType::CUDA);
  if (device.is_xpu()) activities.insert(profiler::ActivityType::XPU);
  const profiler::ProfilerConfig config(profiler::ProfilerState::KINETO,
                                        /*report_input_shapes=*/true);
  torch::autograd::profiler::prepareProfiler(config, activities);
  torch::autograd::profiler::enableProfiler(config, activities);
  try {
    for (int i = 0; i < kProfiledCalls; ++i) {
      RECORD_USER_SCOPE("call");
      call();
      Synchronize(device);
    }
  } catch (...) {
    torch::autograd::profiler::disableProfiler();
    throw;
  }
  torch::autograd::profiler::disableProfiler()->save(path);
  // Kineto only logs its failures.
  if (!std::filesystem::exists(path)) throw Failure(kInfra, "the profiler did not write " + path);
}

}  // namespace tandem::native
