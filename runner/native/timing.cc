#include "runner/native/timing.h"

#include <ATen/ops/empty.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <ctime>
#include <numeric>
#include <vector>

#include "runner/native/device.h"

namespace tandem::native {
namespace {

// With more in a sample, calls are so short that reading the clock after each would show.
constexpr uint32_t kMostCallsTimedSingly = 200;
// More than any GPU's last cache.
constexpr int64_t kFlushBytes = int64_t{512} << 20;

// Would keep an accelerator from overlapping one call with the next.
Json TimeEach(Program& program, uint32_t calls) {
  std::vector<double> seconds(calls);
  const double start = Now();
  double last = start;
  for (double& call_seconds : seconds) {
    program.Call();
    const double now = Now();
    call_seconds = now - last;
    last = now;
  }
  return {{"seconds", last - start}, {"start_seconds", start}, {"call_seconds", seconds}};
}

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

Json Timer::Sample(Program& program, Inputs& inputs, uint32_t calls) {
  program.Arm();
  Json sample;
  if (flusher_.defined()) {
    sample = TimeCold(program, inputs, calls);
  } else if (inputs.mutated()) {
    sample = TimeRestoring(program, inputs, calls);
  } else if (device_.is_cpu() && calls <= kMostCallsTimedSingly) {
    sample = TimeEach(program, calls);
  } else {
    sample = TimeTogether(program, calls);
  }
  inputs.NoteMutations(/*compare_values=*/false);
  return sample;
}

Json Timer::TimeTogether(Program& program, uint32_t calls) const {
  Synchronize(device_);
  const double start = Now();
  for (uint32_t i = 0; i < calls; ++i) program.Call();
  Synchronize(device_);
  const double seconds = Now() - start;
  return {{"seconds", seconds}, {"start_seconds", start}};
}

Json Timer::TimeRestoring(Program& program, Inputs& inputs, uint32_t calls) const {
  double seconds = 0;
  for (uint32_t i = 0; i < calls; ++i) {
    inputs.RestoreMutated();
    seconds += TimeTogether(program, 1)["seconds"].get<double>();
  }
  return {{"seconds", seconds}};
}

Json Timer::TimeCold(Program& program, Inputs& inputs, uint32_t calls) {
  const c10::Stream stream = c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  std::vector<c10::Event> events;
  events.reserve(2 * size_t{calls});
  // Only with this flag does an event note the time.
  const auto mark = [&] {
    events.emplace_back(device_.type(), c10::EventFlag::BACKEND_DEFAULT).record(stream);
  };
  Synchronize(device_);
  for (uint32_t i = 0; i < calls; ++i) {
    inputs.RestoreMutated();
    flusher_.zero_();
    mark();
    program.Call();
    mark();
  }
  Synchronize(device_);

  std::vector<double> seconds;
  for (size_t i = 0; i < events.size(); i += 2) {
    seconds.push_back(events[i].elapsedTime(events[i + 1]) * 1e-3);
  }
  return {{"seconds", std::reduce(seconds.begin(), seconds.end())}, {"call_seconds", seconds}};
}

}  // namespace tandem::native
