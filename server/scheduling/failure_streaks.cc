#include "server/scheduling/failure_streaks.h"

#include <utility>

namespace tandem {

bool FailureStreaks::IsSuspect(const std::string& worker_id) const {
  constexpr size_t kSuspiciousLength = 5;
  const auto found = streaks_.find(worker_id);
  return found != streaks_.end() &&
         found->second.unexplained.size() + found->second.passed_elsewhere >= kSuspiciousLength;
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
  streak.device_name = worker.device().name();
  streak.unexplained.insert(job);
}

std::vector<FailureStreaks::Culprit> FailureStreaks::NotePass(const v1::Worker& worker,
                                                              JobKey job) {
  Forget(worker.id());
  std::vector<Culprit> culprits;
  for (auto& [other, streak] : streaks_) {
    if (streak.device_name != worker.device().name()) continue;
    if (streak.unexplained.erase(job) > 0 && ++streak.passed_elsewhere >= kProofs) {
      culprits.push_back({other, std::move(streak.unexplained)});
    }
  }
  for (const Culprit& culprit : culprits) Forget(culprit.worker_id);
  return culprits;
}

}  // namespace tandem
