#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "server/store/scheduling/batches.h"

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
  std::set<std::string> Suspects() const;

  void NoteFailure(const v1::Worker& worker, JobKey job);
  // Returns the workers that this proves bad, and forgets them. It says nothing of another model of
  // device, which may be too small or too slow for the job.
  std::vector<Culprit> NotePass(const v1::Worker& worker, JobKey job);

  void Forget(const std::string& worker_id) { streaks_.erase(worker_id); }

 private:
  struct Streak {
    std::string device_name;
    std::set<JobKey> unexplained;
    int passed_elsewhere = 0;
  };

  std::map<std::string, Streak> streaks_;
};

}  // namespace tandem
