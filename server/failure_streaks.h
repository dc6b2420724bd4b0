#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/store/batches.h"

namespace tandem {

// Tells a bad worker from bad jobs, by what becomes of its failures elsewhere.
class FailureStreaks {
 public:
  // The jobs of a streak that must pass on other workers.
  static constexpr int kProofs = 3;

  struct Culprit {
    std::string worker_id;
    // The rest of its streak, which deserves another try.
    std::set<JobKey> jobs;
  };

  // It has failed so many jobs in a row that the next failure needs a second opinion.
  bool IsSuspect(const std::string& worker_id) const;

  void NoteFailure(const std::string& worker_id, JobKey job);
  // Returns the workers that this proves bad, and forgets them.
  std::vector<Culprit> NotePass(const std::string& worker_id, JobKey job);

  void Forget(const std::string& worker_id) { streaks_.erase(worker_id); }

 private:
  struct Streak {
    std::set<JobKey> unexplained;
    int passed_elsewhere = 0;
  };

  std::map<std::string, Streak> streaks_;
};

}  // namespace tandem
