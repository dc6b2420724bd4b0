#include "worker/device_monitor.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/process.h"
#include "core/vocabulary.h"
#include "worker/cpu.h"
#include "worker/process_tree.h"

namespace tandem {

void DeviceMonitor::BeginTiming(std::vector<pid_t> subjects) {
  subjects_ = std::move(subjects);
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
  // Not after every pair, as nvidia-smi is slow.
  if (device_.kind() == "cuda" && (!since_asked_ || since_asked_->Elapsed() > absl::Seconds(5))) {
    AskNvidia();
    since_asked_.emplace();
  }
}

std::vector<v1::Warning> DeviceMonitor::Warnings() const {
  constexpr double kMostWaiting = 0.1;
  std::vector<v1::Warning> warnings;
  if (!throttled_by_.empty()) {
    warnings.push_back(MakeWarning("throttled", "timing was slowed by " + throttled_by_));
  }
  if (foreign_processes_ > 0) {
    warnings.push_back(MakeWarning(
        "shared_device", absl::StrFormat("the GPU had other processes on it during timing (%d)",
                                         foreign_processes_)));
  } else if (kept_waiting_ > kMostWaiting * timed_) {
    warnings.push_back(
        MakeWarning("shared_device",
                    absl::StrFormat("other work had the subjects' cores for %.0f%% of the timing",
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

void DeviceMonitor::AskNvidia() {
  // Hardware slow-down, heat and the power brake. The ordinary power cap is how a busy GPU runs.
  constexpr uint64_t kSlowdownReasons = 0x8 | 0x20 | 0x40 | 0x80;
  const auto ask = [&](const std::string& query) {
    return CaptureOutput({"nvidia-smi", "-i", device_.id(), query, "--format=csv,noheader"},
                         absl::Seconds(5))
        .value_or("");
  };
  uint64_t reasons = 0;
  if (absl::SimpleHexAtoi(ask("--query-gpu=clocks_throttle_reasons.active"), &reasons) &&
      (reasons & kSlowdownReasons) != 0) {
    throttled_by_ = absl::StrFormat("the GPU's heat or power supply (reasons 0x%x)", reasons);
  }
  // By count, as in a container the ids are the host's.
  const size_t processes = std::ranges::count(ask("--query-compute-apps=pid"), '\n');
  foreign_processes_ =
      std::max(foreign_processes_, processes - std::min(processes, subjects_.size()));
}

}  // namespace tandem
