#pragma once

#include <stop_token>
#include <thread>

#include "absl/time/time.h"

namespace tandem {

// The time between a first signal to stop and the end of a daemon's patience. A second signal cuts
// it short.
class GracePeriod {
 public:
  // `first_signal` must be a StopSignal's.
  GracePeriod(const std::stop_token& first_signal, absl::Duration length);

  std::stop_token over() const { return over_.get_token(); }

 private:
  std::stop_source over_;
  std::jthread clock_;
};

}  // namespace tandem
