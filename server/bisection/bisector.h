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
struct PlannedSearch;

// What BisectionService does, and the thread that takes each search from one step to the next. It
// keeps nothing of the database in memory. Thread-safe.
class Bisector {
 public:
  // Rings `ended` whenever a search ends.
  Bisector(Coordinator& coordinator, History& history, WakeEvent& ended);

  absl::StatusOr<v1::StartBisectionResponse> StartBisection(
      const v1::StartBisectionRequest& request, const Caller& caller);
  absl::StatusOr<v1::GetBisectionResponse> GetBisection(const v1::GetBisectionRequest& request);
  absl::StatusOr<v1::ListBisectionsResponse> ListBisections(
      const v1::ListBisectionsRequest& request);
  absl::StatusOr<v1::CancelBisectionResponse> CancelBisection(
      const v1::CancelBisectionRequest& request, const Caller& caller);

  // A repeat with the same project and request id gives the first search.
  absl::StatusOr<v1::Bisection> Begin(PlannedSearch planned, const std::string& request_id,
                                      const std::string& actor);

 private:
  void KeepAdvancing(const std::stop_token& stop);
  // Returns whether any search is running.
  absl::StatusOr<bool> AdvanceThoseDue();
  absl::Status Advance(const std::string& id);
  void AddActivity(v1::Bisection& bisection);

  Coordinator& coordinator_;
  History& history_;
  WakeEvent& ended_;
  // Held from reading a search until it has been written.
  absl::Mutex changing_;
  WakeEvent work_;
  std::jthread thread_;
};

}  // namespace tandem
