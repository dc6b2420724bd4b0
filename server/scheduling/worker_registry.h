// Tracks which workers are connected, and which workers are on hold.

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

// Times are on a monotonic clock.
class WorkerRegistry {
 public:
  explicit WorkerRegistry(absl::Duration heartbeat_timeout)
      : heartbeat_timeout_(heartbeat_timeout) {}

  // Records that the worker is alive, and returns true if it was not connected before. The
  // description of a connected worker is replaced only if `refresh` is true.
  bool RecordHeartbeat(const v1::Worker& worker, bool refresh, absl::Duration now);
  void Disconnect(const std::string& worker_id) { workers_.erase(worker_id); }
  void DisconnectSilent(absl::Duration now);
  const v1::Worker* Find(const std::string& worker_id) const;
  // Returns the connected workers that may be given jobs.
  std::vector<const v1::Worker*> Active() const;

  void ReplaceHolds(Holds holds) { holds_ = std::move(holds); }
  // Returns the workers on hold, connected or not, as they were when the hold was set.
  std::vector<const v1::Worker*> OnHold() const;
  v1::WorkerState StateOf(const v1::Worker& worker) const;

  // Returns the connected workers and the offline workers on hold, by name and without job ids.
  std::vector<v1::WorkerStatus> Statuses() const;

  // These two track the environments that a worker has used, and so has loaded and cached.
  void RecordRun(const std::string& worker_id, const Needs& needs);
  bool HasRun(const std::string& worker_id, const Needs& needs) const;

 private:
  struct ConnectedWorker {
    v1::Worker worker;
    std::string hold_key;
    absl::Duration last_heartbeat;
    std::set<std::string> environments_used;
  };

  absl::Duration heartbeat_timeout_;
  std::map<std::string, ConnectedWorker> workers_;
  Holds holds_;
};

}  // namespace tandem
