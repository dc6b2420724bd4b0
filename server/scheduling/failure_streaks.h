// Tracks each worker's failures since its last pass, to tell a bad worker from bad jobs.

#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/worker_health/bad_worker.h"
#include "server/store/scheduling/batches.h"

namespace tandem {

class FailureStreaks {
 public:
  struct BadWorker {
    std::string worker_id;
    // The jobs of its streak that have not passed elsewhere, and deserve another try.
    std::set<JobKey> jobs;
    int confirmed_failures = 0;
  };

  // Returns whether the worker's streak is so long that its next failure is tried elsewhere too.
  bool IsSuspect(const std::string& worker_id) const;
  std::set<std::string> Suspects() const;

  void NoteFailure(const v1::Worker& worker, JobKey job);
  // Ends the worker's streak. Returns the other workers that this pass proves bad, and forgets
  // them.
  std::vector<BadWorker> NotePass(const v1::Worker& worker, JobKey job);

  void Forget(const std::string& worker_id) { streaks_.erase(worker_id); }
  // Forgets the workers whose ids `has_left` accepts.
  void ForgetIf(absl::FunctionRef<bool(const std::string&)> has_left);

 private:
  struct Streak {
    std::string worker_key;
    std::string device_name;
    // The failed jobs that have not passed elsewhere.
    std::set<JobKey> unconfirmed;
    // The record includes the pass before the streak. A new worker is credited with that pass too.
    WorkerRecord record = {.passes = 1};
  };

  // The streaks by worker id.
  std::map<std::string, Streak> streaks_;
};

}  // namespace tandem
