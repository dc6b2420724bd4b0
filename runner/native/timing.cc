#include "runner/native/timing.h"

#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <ctime>
#include <vector>

#include "runner/native/device.h"

namespace tandem::native {
namespace {

// This exceeds any GPU's last-level cache.
constexpr int64_t kFlushBytes = int64_t{512} << 20;

// Times the work of the current stream. The programs that this runner loads use no other stream.
class DeviceClock {
 public:
  explicit DeviceClock(c10::Device device)
      : stream_(c10::impl::VirtualGuardImpl(device.type()).getStream(device)),
        // An event records its time only with this flag.
        start_(device.type(), c10::EventFlag::BACKEND_DEFAULT),
        end_(device.type(), c10::EventFlag::BACKEND_DEFAULT) {}

  void Start() { start_.record(stream_); }
  void Stop() { end_.record(stream_); }
  // Returns whether the device has reached the queued start event.
  bool HasStarted() const { return start_.query(); }

  double Seconds() const {
    Synchronize(stream_.device());
    return start_.elapsedTime(end_) * 1e-3;
  }

 private:
  c10::Stream stream_;
  c10::Event start_;
  c10::Event end_;
};

}  // namespace

double Now() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

Timer::Timer(c10::Device device, bool cold_cache) : device_(device) {
  if (cold_cache && !device.is_cpu()) {
    flush_buffer_ = at::empty({kFlushBytes}, at::TensorOptions(device).dtype(at::kByte));
  }
}

Json Timer::Sample(Program& program, const Json& request, Hook before, Hook after) {
  const uint32_t calls = request.value("calls", 0U);
  const uint32_t lead_in = request.value("lead_in", 0U);
  program.PrepareCalls();
  if (request.value("pipelined", false)) {
    const double seconds = TimePipelined(program, calls, lead_in, before);
    after(calls - 1);
    return {{"durations", std::vector<double>(calls, seconds)}};
  }
  std::vector<double> starts;
  std::vector<double> durations;
  uint32_t launch_bound_calls = 0;
  for (uint32_t call = 0; call < calls; ++call) {
    before(call);
    Synchronize(device_);
    if (flush_buffer_.defined()) {
      DeviceClock clock(device_);
      flush_buffer_.zero_();
      clock.Start();
      program.Call();
      clock.Stop();
      launch_bound_calls += call >= lead_in && clock.HasStarted() ? 1 : 0;
      durations.push_back(clock.Seconds());
    } else {
      const double start = Now();
      program.Call();
      Synchronize(device_);
      durations.push_back(Now() - start);
      starts.push_back(start);
    }
    after(call);
  }
  return {{"durations", durations}, {"starts", starts}, {"launch_bound_calls", launch_bound_calls}};
}

double Timer::TimePipelined(Program& program, uint32_t calls, uint32_t lead_in, Hook before) {
  DeviceClock clock(device_);
  for (uint32_t call = 0; call < calls; ++call) {
    if (call == lead_in) clock.Start();
    before(call);
    program.Call();
  }
  clock.Stop();
  return clock.Seconds() / (calls - lead_in);
}

}  // namespace tandem::native
