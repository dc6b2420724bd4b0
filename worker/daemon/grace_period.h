#pragma once

#include <stop_token>
#include <thread>

#include "absl/time/time.h"

namespace tandem {

// Times the period after a first stop signal in which the current job may still finish. A second
// signal ends the period early.
class GracePeriod {
 public:
  // `first_signal` must be the token of a StopSignal.
  GracePeriod(const std::stop_token& first_signal, absl::Duration length);

  std::stop_token over() const { return over_.get_token(); }

 private:
  std::stop_source over_;
  std::jthread clock_;
};

}  // namespace tandem
