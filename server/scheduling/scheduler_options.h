#pragma once

#include <functional>

#include "absl/time/time.h"
#include "base/clock.h"

namespace tandem {

struct SchedulerOptions {
  absl::Duration lease_duration = absl::Seconds(30);
  // An embedded coordinator's jobs wait for a command to start their workers, so never time out.
  bool embedded = false;
  std::function<absl::Duration()> monotonic_now = MonotonicNow;
};

}  // namespace tandem
