#include "runner/native/timing.h"

#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <ctime>
#include <vector>

#include "runner/native/device.h"

namespace tandem::native {
namespace {

// More than any GPU's last cache.
constexpr int64_t kFlushBytes = int64_t{512} << 20;

}  // namespace

double Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

Timer::Timer(c10::Device device, bool cold_cache) : device_(device) {
  if (cold_cache && !device.is_cpu()) {
    flusher_ = at::empty({kFlushBytes}, at::TensorOptions(device).dtype(at::kByte));
  }
}

Json Timer::Sample(Program& program, uint32_t calls, Hook before, Hook after) {
  program.Arm();
  std::vector<double> starts;
  std::vector<double> durations;
  for (uint32_t call = 0; call < calls; ++call) {
    before(call);
    Synchronize(device_);
    if (flusher_.defined()) {
      durations.push_back(TimeCold(program));
    } else {
      const double start = Now();
      program.Call();
      Synchronize(device_);
      durations.push_back(Now() - start);
      starts.push_back(start);
    }
    after(call);
  }
  return {{"durations", durations}, {"starts", starts}};
}

double Timer::TimeCold(Program& program) {
  const c10::Stream stream = c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  // Only with this flag does an event note the time.
  c10::Event start(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  c10::Event end(device_.type(), c10::EventFlag::BACKEND_DEFAULT);
  flusher_.zero_();
  start.record(stream);
  program.Call();
  end.record(stream);
  Synchronize(device_);
  return start.elapsedTime(end) * 1e-3;
}

}  // namespace tandem::native
