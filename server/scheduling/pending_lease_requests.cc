#include "server/scheduling/pending_lease_requests.h"

namespace tandem {

void PendingLeaseRequests::Add(Call call) {
  const v1::AcquireLeaseRequest& request = *call.request;
  const std::string& worker_id = request.worker().id();
  if (closed_) return Answer(call, ShuttingDown());
  // A broken connection may have left the worker's previous call pending.
  if (auto earlier = by_worker_.extract(worker_id)) {
    Answer(earlier.mapped(), absl::AbortedError("another call came with this worker's id"));
  }
  absl::StatusOr<v1::AcquireLeaseResponse> answer = scheduler_.AcquireLease(request, call.caller);
  const bool idle = answer.ok() && !answer->has_lease();
  if (idle && request.last_call()) scheduler_.Disconnect(worker_id);
  if (idle && !request.last_call() && call.deadline > scheduler_.Now()) {
    by_worker_.emplace(worker_id, std::move(call));
  } else {
    Answer(call, std::move(answer));
  }
}

void PendingLeaseRequests::Cancel(const std::string& worker_id, const std::string& request_id) {
  const auto found = by_worker_.find(worker_id);
  if (found == by_worker_.end() || found->second.request->request_id() != request_id) return;
  scheduler_.Disconnect(worker_id);
  Answer(found->second, absl::CancelledError("the worker has gone"));
  by_worker_.erase(found);
}

void PendingLeaseRequests::Dispatch() {
  for (const bool only_warm : {true, false}) {
    for (auto at = by_worker_.begin(); at != by_worker_.end() && !scheduler_.queue().empty();) {
      Call& call = at->second;
      auto answer = scheduler_.Offer(*call.request, call.caller, only_warm);
      if (answer.ok() && !answer->has_lease()) {
        ++at;
        continue;
      }
      Answer(call, std::move(answer));
      at = by_worker_.erase(at);
    }
  }
}

void PendingLeaseRequests::Tick() {
  for (auto at = by_worker_.begin(); at != by_worker_.end();) {
    Call& call = at->second;
    scheduler_.RecordHeartbeat(call.request->worker());
    if (call.deadline > scheduler_.Now()) {
      ++at;
      continue;
    }
    Answer(call, scheduler_.Offer(*call.request, call.caller));
    at = by_worker_.erase(at);
  }
}

void PendingLeaseRequests::Close() {
  closed_ = true;
  for (auto& [worker_id, call] : by_worker_) Answer(call, ShuttingDown());
  by_worker_.clear();
}

}  // namespace tandem
