#pragma once

#include <stop_token>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tandem {

// Wakes one thread that sleeps until there is work. Thread-safe.
class WakeEvent {
 public:
  void Notify() {
    const absl::MutexLock lock(mutex_);
    rung_ = true;
  }

  // Until it has rung since the last wait, or for `longest`. Returns false after a request to stop.
  bool Wait(const std::stop_token& stop, absl::Duration longest) {
    const std::stop_callback wake(stop, [this] { Notify(); });
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&rung_), longest);
    rung_ = false;
    return !stop.stop_requested();
  }

 private:
  absl::Mutex mutex_;
  bool rung_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tandem
