#pragma once

#include <future>
#include <map>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/status.h"

namespace tandem {

class Coordinator;

// Runs the threads that fire schedules and post to webhooks. Each reads a snapshot of the database
// once a second, and blocks the scheduler only to store what it has done.
class Automation {
 public:
  explicit Automation(Coordinator& coordinator);

 private:
  absl::Status PollWebhooks(const std::stop_token& stop);

  Coordinator& coordinator_;
  // One thread for each webhook with a post in progress, so that a slow webhook delays no other.
  std::map<std::string, std::future<absl::Status>> deliveries_;
  std::jthread webhooks_;
  std::jthread schedules_;
};

}  // namespace tandem
