#pragma once

#include <chrono>

#include "absl/time/time.h"

namespace tandem {

// Time since an arbitrary origin. Unlike absl::Now(), it never jumps.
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

}  // namespace tandem
