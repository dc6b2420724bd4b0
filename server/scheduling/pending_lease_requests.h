// Holds idle workers' AcquireLease calls open, so that a new job starts at once.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "server/scheduling/scheduler.h"

namespace tandem {

// Replies that wait for their transaction to end. Each reply receives the status of the commit.
using Replies = std::vector<absl::AnyInvocable<void(const absl::Status& committed)>>;

template <typename Response>
using Done = absl::AnyInvocable<void(absl::StatusOr<Response>)>;

template <typename Response>
void AddReply(Replies& replies, Done<Response> done, absl::StatusOr<Response> answer) {
  replies.emplace_back(
      [done = std::move(done), answer = std::move(answer)](const absl::Status& committed) mutable {
        done(committed.ok() ? std::move(answer) : committed);
      });
}

class PendingLeaseRequests {
 public:
  struct Call {
    // Valid until `done` is called.
    const v1::AcquireLeaseRequest* request;
    Caller caller;
    absl::Duration deadline;
    Done<v1::AcquireLeaseResponse> done;
  };

  PendingLeaseRequests(Scheduler& scheduler, Replies& replies)
      : scheduler_(scheduler), replies_(replies) {}

  void Add(Call call);
  // Ends the call of a worker that has hung up, if the call is still pending.
  void Cancel(const std::string& worker_id, const std::string& request_id);
  // Offers the queued jobs, first to the workers that have used their environments.
  void Dispatch();
  // Answers the calls whose deadline has passed, and records a heartbeat for every waiting worker.
  void Tick();
  // Ends all current and future calls with UNAVAILABLE.
  void Close();

 private:
  void Answer(Call& call, absl::StatusOr<v1::AcquireLeaseResponse> answer) {
    AddReply(replies_, std::move(call.done), std::move(answer));
  }

  Scheduler& scheduler_;
  Replies& replies_;
  std::map<std::string, Call> by_worker_;
  bool closed_ = false;
};

inline absl::Status ShuttingDown() {
  return absl::UnavailableError("the coordinator is shutting down");
}

}  // namespace tandem
