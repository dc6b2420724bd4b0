#include "worker/device/device_monitor.h"

#include <algorithm>
#include <chrono>
#include <future>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/batch/vocabulary.h"
#include "worker/device/cpu.h"
#include "worker/process/process_tree.h"

namespace tandem {
namespace {

v1::DeviceLoad LoadBetween(const v1::DeviceReading& first, const v1::DeviceReading& last,
                           double seconds) {
  v1::DeviceLoad load;
  if (last.has_clock_mhz()) load.set_clock_mhz(last.clock_mhz());
  if (last.has_power_watts()) load.set_power_watts(last.power_watts());
  if (last.has_temperature_celsius()) load.set_temperature_celsius(last.temperature_celsius());
  if (first.has_power_capped_seconds() && last.has_power_capped_seconds()) {
    const double capped = last.power_capped_seconds() - first.power_capped_seconds();
    load.set_power_capped_share(std::clamp(capped / seconds, 0.0, 1.0));
  }
  return load;
}

}  // namespace

void DeviceMonitor::BeginTiming(std::vector<pid_t> subjects) {
  subjects_ = std::move(subjects);
  // Use the last reading: a new reading would let the GPU go idle after its warm-up.
  slowdown_counter_ = device_reader_.slowdown_counter();
  throttles_before_ = CountCpuThrottles();
  CountWaiting();
}

void DeviceMonitor::CountWaiting() {
  kept_waiting_ -= TotalKeptWaiting();
  this_stretch_ = {};
}

void DeviceMonitor::IgnoreWaiting() {
  timed_ += this_stretch_.Elapsed();
  kept_waiting_ += TotalKeptWaiting();
}

void DeviceMonitor::EndTiming() {
  IgnoreWaiting();
  if (CountCpuThrottles() > throttles_before_) throttled_by_ = "the CPU's heat or its cgroup quota";
  // Do not read the GPU after every pair, as the vendors' tools are slow.
  if (VendorOf(device_reader_.device()) != nullptr &&
      (!since_gpu_read_ || since_gpu_read_->Elapsed() > absl::Seconds(5))) {
    ReadGpu();
    since_gpu_read_.emplace();
  }
}

absl::StatusOr<v1::DeviceLoad> DeviceMonitor::ReadUnderLoad(
    absl::Duration length, absl::FunctionRef<absl::Status()> load) {
  // The vendors' tools take longer than a sample, so another thread waits for them.
  std::future<v1::DeviceLoad> reading = std::async(std::launch::async, [&] {
    const v1::DeviceReading first = ReadGpu();
    const Stopwatch between;
    absl::SleepFor(length);
    const v1::DeviceReading last = ReadGpu();
    return LoadBetween(first, last, between.Seconds());
  });
  do {
    ABSL_RETURN_IF_ERROR(load());
  } while (reading.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
  return reading.get();
}

std::vector<v1::Warning> DeviceMonitor::Warnings() const {
  constexpr double kMaxWaiting = 0.1;
  std::vector<v1::Warning> warnings;
  if (!throttled_by_.empty()) {
    warnings.push_back(MakeWarning("throttled", "timing was slowed by " + throttled_by_));
  }
  if (foreign_processes_ > 0) {
    warnings.push_back(MakeWarning(
        "shared_device", absl::StrFormat("the GPU had other processes on it during timing (%d)",
                                         foreign_processes_)));
  } else if (kept_waiting_ > kMaxWaiting * timed_) {
    warnings.push_back(
        MakeWarning("shared_device",
                    absl::StrFormat("other programs used the job's cores for %.0f%% of the timing",
                                    100 * absl::FDivDuration(kept_waiting_, timed_))));
  }
  return warnings;
}

absl::Duration DeviceMonitor::TotalKeptWaiting() const {
  absl::Duration total;
  for (const pid_t subject : subjects_) total += TimeKeptWaiting(subject);
  return total;
}

uint64_t DeviceMonitor::CountCpuThrottles() const {
  uint64_t count = NumberAfter(sys_ / "fs/cgroup/cpu.stat", "nr_throttled ") +
                   NumberAfter(sys_ / "fs/cgroup/cpu/cpu.stat", "nr_throttled ");
  for (const int core : AllowedCores()) {
    count += NumberAfter(
        sys_ /
            absl::StrFormat("devices/system/cpu/cpu%d/thermal_throttle/core_throttle_count", core),
        "");
  }
  return count;
}

v1::DeviceReading DeviceMonitor::ReadGpu() {
  const DeviceState state = device_reader_.Read(subjects_);
  if (!state.slowdown.empty()) {
    throttled_by_ = absl::StrFormat("the GPU's heat or power supply (%s)", state.slowdown);
  } else if (slowdown_counter_ && state.slowdown_counter > slowdown_counter_) {
    throttled_by_ = "the GPU's heat or power supply, at that time or just before";
  }
  foreign_processes_ = std::max(foreign_processes_, state.reading.foreign_processes());
  return state.reading;
}

}  // namespace tandem
