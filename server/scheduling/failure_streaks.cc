#include "server/scheduling/failure_streaks.h"

#include <utility>

#include "core/worker_health/worker_key.h"

namespace tandem {

bool FailureStreaks::IsSuspect(const std::string& worker_id) const {
  constexpr size_t kSuspiciousLength = 5;
  const auto found = streaks_.find(worker_id);
  if (found == streaks_.end()) return false;
  const Streak& streak = found->second;
  return streak.unconfirmed.size() + streak.record.confirmed_failures >= kSuspiciousLength;
}

std::set<std::string> FailureStreaks::Suspects() const {
  std::set<std::string> suspects;
  for (const auto& [worker_id, streak] : streaks_) {
    if (IsSuspect(worker_id)) suspects.insert(worker_id);
  }
  return suspects;
}

void FailureStreaks::NoteFailure(const v1::Worker& worker, JobKey job) {
  Streak& streak = streaks_[worker.id()];
  streak.worker_key = WorkerKey(worker);
  streak.device_name = worker.device().name();
  streak.unconfirmed.insert(job);
}

std::vector<FailureStreaks::BadWorker> FailureStreaks::NotePass(const v1::Worker& worker,
                                                                JobKey job) {
  const std::string key = WorkerKey(worker);
  std::erase_if(streaks_, [&](const auto& entry) { return entry.second.worker_key == key; });
  std::vector<BadWorker> bad_workers;
  for (auto& [worker_id, streak] : streaks_) {
    // Another model of device may be too small or too slow for the job.
    if (streak.device_name != worker.device().name() || streak.unconfirmed.erase(job) == 0)
      continue;
    const int failures = ++streak.record.confirmed_failures;
    if (IsBadWorker(streak.record)) {
      bad_workers.push_back({worker_id, std::move(streak.unconfirmed), failures});
    }
  }
  for (const BadWorker& bad : bad_workers) Forget(bad.worker_id);
  return bad_workers;
}

void FailureStreaks::ForgetIf(absl::FunctionRef<bool(const std::string&)> has_left) {
  std::erase_if(streaks_, [&](const auto& entry) { return has_left(entry.first); });
}

}  // namespace tandem
