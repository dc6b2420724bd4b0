// Measures elapsed time, and lets a thread sleep until it has work.

#pragma once

#include <chrono>
#include <stop_token>

#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"

namespace tandem {

// Returns the time since an arbitrary origin. Unlike absl::Now(), this clock never jumps.
inline absl::Duration MonotonicNow() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

class Stopwatch {
 public:
  absl::Duration Elapsed() const { return MonotonicNow() - start_; }
  double Seconds() const { return absl::ToDoubleSeconds(Elapsed()); }

 private:
  absl::Duration start_ = MonotonicNow();
};

// Wakes one thread that sleeps until there is work. Thread-safe.
class WakeEvent {
 public:
  void Notify() {
    const absl::MutexLock lock(mutex_);
    notified_ = true;
  }

  // Sleeps until the timeout, or until Notify has been called since the previous Wait.
  // Returns false after a request to stop.
  bool Wait(const std::stop_token& stop, absl::Duration timeout) {
    const std::stop_callback wake(stop, [this] { Notify(); });
    const absl::MutexLock lock(mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&notified_), timeout);
    notified_ = false;
    return !stop.stop_requested();
  }

 private:
  absl::Mutex mutex_;
  bool notified_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace tandem
