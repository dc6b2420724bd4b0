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
#include "server/store/automation/webhooks.h"

namespace tandem {
namespace {

void EverySecond(const Coordinator& coordinator, const std::stop_token& stop, std::string_view what,
                 absl::FunctionRef<absl::Status()> step) {
  while (SleepUnlessStopped(stop, absl::Seconds(1))) {
    // What could not be recorded would be done over and over.
    if (!coordinator.writable()) continue;
    const absl::Status status = step();
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 60) << "cannot " << what << ": " << status.message();
  }
}

}  // namespace

Automation::Automation(Coordinator& coordinator)
    : coordinator_(coordinator),
      webhooks_([this](const std::stop_token& stop) {
        EverySecond(coordinator_, stop, "post to webhooks", [&] { return TendWebhooks(stop); });
      }),
      schedules_([this](const std::stop_token& stop) {
        EverySecond(coordinator_, stop, "fire schedules", [&] {
          return Schedules(coordinator_, absl::Now(), [&] { return stop.stop_requested(); })
              .FireDue();
        });
      }) {}

absl::Status Automation::TendWebhooks(const std::stop_token& stop) {
  absl::Status status = AnnounceBatchEnds(coordinator_, absl::Now());
  for (auto courier = deliveries_.begin(); courier != deliveries_.end();) {
    const bool done =
        courier->second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    if (done) status.Update(courier->second.get());
    courier = done ? deliveries_.erase(courier) : std::next(courier);
  }
  ABSL_ASSIGN_OR_RETURN(const auto due, ReadFrom(
                                            coordinator_,
                                            [](Database& database) {
                                              return store::DueWebhooks(database, absl::Now());
                                            }));
  for (const std::string& name : due) {
    if (deliveries_.contains(name)) continue;
    deliveries_[name] = std::async(std::launch::async, [this, name, stop] {
      return DeliverMessages(coordinator_, name, stop);
    });
  }
  return status;
}

}  // namespace tandem
