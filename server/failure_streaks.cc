#include "server/failure_streaks.h"

#include <utility>

namespace tandem {

bool FailureStreaks::IsSuspect(const std::string& worker_id) const {
  constexpr size_t kSuspiciousLength = 5;
  const auto found = streaks_.find(worker_id);
  return found != streaks_.end() &&
         found->second.unexplained.size() + found->second.passed_elsewhere >= kSuspiciousLength;
}

void FailureStreaks::NoteFailure(const std::string& worker_id, JobKey job) {
  // A job that fails on two workers clears the first, and says nothing of the second.
  const size_t cleared = std::erase_if(streaks_, [&](const auto& entry) {
    return entry.first != worker_id && entry.second.unexplained.contains(job);
  });
  if (cleared == 0) streaks_[worker_id].unexplained.insert(job);
}

std::vector<FailureStreaks::Culprit> FailureStreaks::NotePass(const std::string& worker_id,
                                                              JobKey job) {
  Forget(worker_id);
  std::vector<Culprit> culprits;
  for (auto& [other, streak] : streaks_) {
    if (streak.unexplained.erase(job) > 0 && ++streak.passed_elsewhere >= kProofs) {
      culprits.push_back({other, std::move(streak.unexplained)});
    }
  }
  for (const Culprit& culprit : culprits) Forget(culprit.worker_id);
  return culprits;
}

}  // namespace tandem
