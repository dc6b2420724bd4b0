#include "server/automation/automation.h"

#include <chrono>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "base/stop_signal.h"
#include "server/automation/schedules.h"
#include "server/automation/webhooks.h"
#include "server/scheduling/coordinator.h"
#include "server/store/automation/outbox.h"

namespace tandem {
namespace {

void RunEverySecond(const Coordinator& coordinator, const std::stop_token& stop,
                    std::string_view action, absl::FunctionRef<absl::Status()> step) {
  while (SleepUnlessStopped(stop, absl::Seconds(1))) {
    // Skip the step while the database cannot be written: unrecorded work would be repeated.
    if (!coordinator.writable()) continue;
    const absl::Status status = step();
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 60) << "cannot " << action << ": " << status.message();
  }
}

}  // namespace

Automation::Automation(Coordinator& coordinator)
    : coordinator_(coordinator),
      webhooks_([this](const std::stop_token& stop) {
        RunEverySecond(coordinator_, stop, "post to webhooks", [&] { return PollWebhooks(stop); });
      }),
      schedules_([this](const std::stop_token& stop) {
        RunEverySecond(coordinator_, stop, "fire schedules", [&] {
          return Schedules(coordinator_, absl::Now(), [&] { return stop.stop_requested(); })
              .FireDue();
        });
      }) {}

absl::Status Automation::PollWebhooks(const std::stop_token& stop) {
  absl::Status status = QueueBatchEndMessages(coordinator_, absl::Now());
  for (auto delivery = deliveries_.begin(); delivery != deliveries_.end();) {
    const bool done =
        delivery->second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    if (done) status.Update(delivery->second.get());
    delivery = done ? deliveries_.erase(delivery) : std::next(delivery);
  }
  ABSL_ASSIGN_OR_RETURN(const auto due, ReadFrom(coordinator_, store::DueWebhooks, absl::Now()));
  for (const std::string& name : due) {
    if (deliveries_.contains(name)) continue;
    deliveries_[name] = std::async(std::launch::async, [this, name, stop] {
      return DeliverMessages(coordinator_, name, stop);
    });
  }
  return status;
}

}  // namespace tandem
