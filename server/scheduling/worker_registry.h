#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "core/scheduling/placement.h"
#include "server/store/scheduling/holds.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

// Which workers are connected, and which of them get no jobs. Times are on a monotonic clock.
class WorkerRegistry {
 public:
  explicit WorkerRegistry(absl::Duration longest_silence) : longest_silence_(longest_silence) {}

  // True if the worker was not connected before. Unless `anew`, what it said of itself then stands.
  bool Hear(const v1::Worker& worker, bool anew, absl::Duration now);
  void Disconnect(const std::string& worker_id) { workers_.erase(worker_id); }
  void DisconnectSilent(absl::Duration now);
  const v1::Worker* Find(const std::string& worker_id) const;
  // The connected workers that may be given jobs.
  std::vector<const v1::Worker*> Active() const;

  void ReplaceHolds(Holds holds) { holds_ = std::move(holds); }
  // Connected or not, as they were when put on hold.
  std::vector<const v1::Worker*> OnHold() const;
  v1::WorkerState StateOf(const v1::Worker& worker) const;

  // Connected workers and absent ones that are on hold, by name. None has a job id.
  std::vector<v1::WorkerStatus> Statuses() const;

  // A worker that has run such a job before has its builds loaded and its caches filled.
  void NoteRun(const std::string& worker_id, const Needs& needs);
  bool HasRun(const std::string& worker_id, const Needs& needs) const;

 private:
  struct Presence {
    v1::Worker worker;
    std::string hold_key;
    absl::Duration last_heard;
    std::set<std::string> environments_used;
  };

  absl::Duration longest_silence_;
  std::map<std::string, Presence> workers_;
  Holds holds_;
};

}  // namespace tandem
