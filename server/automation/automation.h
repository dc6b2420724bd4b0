#pragma once

#include <future>
#include <map>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace tandem {

class Coordinator;

// Fires schedules and posts to webhooks, until it is destroyed. It looks at a snapshot every
// second, and holds up the scheduler only to store what it has done.
class Automation {
 public:
  explicit Automation(Coordinator& coordinator);

 private:
  absl::Status TendWebhooks(const std::stop_token& stop);

  Coordinator& coordinator_;
  // A thread for each webhook that is being posted to, so that none waits for another.
  std::map<std::string, std::future<absl::Status>> deliveries_;
  std::jthread webhooks_;
  std::jthread schedules_;
};

}  // namespace tandem
