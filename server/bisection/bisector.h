#pragma once

#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/clock.h"
#include "server/auth/roles.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem {

class Coordinator;
class History;
struct PlannedBisection;

// Implements BisectionService, and runs the thread that queues each bisection's next probes. It
// keeps all state in the database. Thread-safe.
class Bisector {
 public:
  // Notifies `ended` whenever a bisection ends.
  Bisector(Coordinator& coordinator, History& history, WakeEvent& ended);

  absl::StatusOr<v1::StartBisectionResponse> StartBisection(
      const v1::StartBisectionRequest& request, const Caller& caller);
  absl::StatusOr<v1::GetBisectionResponse> GetBisection(const v1::GetBisectionRequest& request);
  absl::StatusOr<v1::ListBisectionsResponse> ListBisections(
      const v1::ListBisectionsRequest& request);
  absl::StatusOr<v1::CancelBisectionResponse> CancelBisection(
      const v1::CancelBisectionRequest& request, const Caller& caller);

  // Stores a bisection and queues its first probes. A repeat with the same project and request id
  // returns the first bisection.
  absl::StatusOr<v1::Bisection> Begin(PlannedBisection planned, const std::string& request_id,
                                      const std::string& actor);

 private:
  void Run(const std::stop_token& stop);
  // Advances each bisection whose batch has ended. Returns whether any bisection is running.
  absl::StatusOr<bool> AdvanceReady();
  absl::Status Advance(const std::string& id);
  void AddActivity(v1::Bisection& bisection);

  Coordinator& coordinator_;
  History& history_;
  WakeEvent& ended_;
  // Held from reading a bisection until it has been written back.
  absl::Mutex update_mutex_;
  WakeEvent work_;
  std::jthread thread_;
};

}  // namespace tandem
