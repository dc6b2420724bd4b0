#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/auth/roles.h"
#include "server/store/automation/schedules.h"

namespace tandem {

class Coordinator;

// What AutomationService does with schedules. It keeps nothing in memory, so make one for each use.
class Schedules {
 public:
  // `cancelled` cuts a wait for git short.
  Schedules(Coordinator& coordinator, absl::Time now, std::function<bool()> cancelled)
      : coordinator_(coordinator), now_(now), cancelled_(std::move(cancelled)) {}

  absl::StatusOr<v1::ListSchedulesResponse> List(const v1::ListSchedulesRequest& request);
  absl::StatusOr<v1::AddScheduleResponse> Add(const v1::AddScheduleRequest& request,
                                              const Caller& caller);
  absl::StatusOr<v1::RemoveScheduleResponse> Remove(const v1::RemoveScheduleRequest& request,
                                                    const Caller& caller);
  absl::StatusOr<v1::FireScheduleResponse> Fire(const v1::FireScheduleRequest& request,
                                                const Caller& caller);

  // Fires each whose time has come: once, however many of its times have passed.
  absl::Status FireDue();

 private:
  absl::StatusOr<v1::Commit> NewestCommit(const v1::Schedule& schedule);
  // The same `occasion` gives the same batch, even if the branch has moved.
  absl::StatusOr<store::ScheduledBatch> Submit(const v1::Schedule& schedule,
                                               const std::string& occasion);
  absl::Status FireOnTime(const store::StoredSchedule& due);

  Coordinator& coordinator_;
  absl::Time now_;
  std::function<bool()> cancelled_;
};

}  // namespace tandem
