#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "base/clock.h"
#include "base/fd.h"
#include "client/cli/connection/connection.h"
#include "worker/daemon/host_options.h"
#include "worker/device/device_locks.h"

namespace tandem {

// The workers that an embedded command starts for its batch: one for each GPU, or else the CPU's.
// They end with this object. A database has one crew at a time, as two would share the devices.
class LocalWorkerPool {
 public:
  using Notify = std::function<void(const std::string& line)>;

  // In place of a batch's id there may be a JobSpec.owner, for all the batches that it will queue.
  // `devices` are those that the batch's unfinished jobs ask for; "" is any.
  LocalWorkerPool(Connection& connection, std::string batch_id, std::set<std::string> devices,
                  HostOptions host, Notify notify);
  LocalWorkerPool(const LocalWorkerPool&) = delete;
  LocalWorkerPool& operator=(const LocalWorkerPool&) = delete;
  ~LocalWorkerPool();

  // To be called every second or so. Starts the workers when it can, replaces any that die, and
  // once all have connected skips the jobs that none of them can run.
  absl::Status Poll();

 private:
  struct Member {
    std::string device;
    // As --cores takes them; empty for all.
    std::string cores;
    // The command's, with the Python that was chosen for the device.
    HostOptions host;
    // 0 unless it is running.
    pid_t pid = 0;
    int starts = 0;
  };

  // `locks` may be null.
  std::vector<LocalDevice> ChooseGpus(const DeviceLocks* locks);
  absl::Status ChooseMembers();
  // Fails if the jobs that name no device would run on the CPU of a host that has a GPU.
  absl::Status RefuseCpuInPlaceOfGpu() const;
  absl::Status Start(Member& member);
  // Returns whether the member is still of use.
  absl::StatusOr<bool> KeepRunning(Member& member);
  absl::Status SkipJobsOnceAllAreConnected();
  std::filesystem::path FolderOf(const Member& member) const { return folder_ / member.device; }

  Connection& connection_;
  std::string batch_id_;
  std::set<std::string> devices_;
  HostOptions host_;
  Notify notify_;
  std::filesystem::path folder_;
  std::optional<Fd> lock_;
  bool said_waiting_ = false;
  // Why the last GPU that went unused did so.
  std::string last_refusal_;
  // An owner queues more as it goes.
  std::optional<Stopwatch> since_skipping_;
  // Those that no standing worker owns, as a Member has them.
  std::string free_cores_;
  std::vector<Member> members_;
};

}  // namespace tandem
