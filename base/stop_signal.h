// Turns signals into a request to stop.

#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

#include "absl/time/time.h"

namespace tandem {

// Listens for SIGINT, SIGTERM and SIGHUP and requests a stop, so that clean-up runs on ordinary
// threads. Create one instance, before any other thread starts.
class StopSignal {
 public:
  StopSignal();
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

  std::stop_token token() const { return source_.get_token(); }

  // Returns the signal that arrived, or 0.
  int number() const { return number_; }

 private:
  std::stop_source source_;
  std::atomic<int> number_ = 0;
  std::thread listener_;
};

// Returns false if the sleep was cut short by a request to stop.
bool SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration);

}  // namespace tandem
