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

// Runs the workers of an embedded command: one for each GPU, or else one for the CPU. They end with
// this object. A database has one pool at a time, since two pools would share the devices.
class LocalWorkerPool {
 public:
  using Notify = std::function<void(const std::string& line)>;

  // `batch_id` may also be a JobSpec.owner, to serve all the batches that the owner will queue.
  // `devices` lists the devices that the unfinished jobs ask for; "" means any device.
  LocalWorkerPool(Connection& connection, std::string batch_id, std::set<std::string> devices,
                  HostOptions host, Notify notify);
  LocalWorkerPool(const LocalWorkerPool&) = delete;
  LocalWorkerPool& operator=(const LocalWorkerPool&) = delete;
  ~LocalWorkerPool();

  // Starts the workers once the devices are free, and replaces any that die. When all workers have
  // connected, skips the jobs that none of them can run. Call this about once a second.
  absl::Status Poll();

 private:
  struct LocalWorker {
    std::string device;
    // The value of --cores, or "" for all cores.
    std::string cores;
    // The command's flags, with the Python that was chosen for the device.
    HostOptions host;
    // The process id is 0 while the worker is not running.
    pid_t pid = 0;
    int starts = 0;
  };

  // `locks` may be null.
  std::vector<LocalDevice> ChooseGpus(const DeviceLocks* locks);
  absl::Status ChooseWorkers();
  // Fails if the jobs that name no device would run on the CPU of a host that has a GPU.
  absl::Status RefuseCpuInPlaceOfGpu() const;
  absl::Status Start(LocalWorker& worker);
  // Restarts the worker if it died. Returns false if the worker refuses its device.
  absl::StatusOr<bool> KeepRunning(LocalWorker& worker);
  absl::Status SkipJobsOnceAllAreConnected();
  std::filesystem::path FolderOf(const LocalWorker& worker) const {
    return folder_ / worker.device;
  }

  Connection& connection_;
  std::string batch_id_;
  std::set<std::string> devices_;
  HostOptions host_;
  Notify notify_;
  std::filesystem::path folder_;
  std::optional<Fd> lock_;
  bool reported_waiting_ = false;
  // The reason for which the last GPU was refused, so that it is printed only once.
  std::string last_refusal_;
  // Jobs are skipped again every second, since an owner keeps queuing batches.
  std::optional<Stopwatch> since_skipping_;
  // The cores that no other worker has locked, as the value of --cores.
  std::string free_cores_;
  std::vector<LocalWorker> workers_;
};

}  // namespace tandem
