#include "client/cli/connection/local_worker_pool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/process.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/placement.h"
#include "core/text/text.h"
#include "worker/device/core_shares.h"
#include "worker/device/cpu.h"
#include "worker/device/device_reader.h"
#include "worker/device/gpus.h"

namespace tandem {
namespace {

constexpr int kMaxStarts = 4;

std::string NameOfWorker(const std::string& device) {
  return ToValidUtf8(absl::StrCat(HostName(), "-", device));
}

std::string LastLogLine(const fs::path& log) {
  const std::string text = ReadFile(log).value_or("");
  return std::string(
      absl::StripPrefix(LastLines(absl::StripAsciiWhitespace(text), 1, 4096), "tandem: "));
}

// Every command on a database uses one folder, so that a worker finds a killed worker's spool.
fs::path StateFolderFor(const fs::path& database) {
  std::error_code ignored;
  return UserFolder("XDG_STATE_HOME", ".local/state") / "embedded" /
         Digest({HostName(), fs::weakly_canonical(database, ignored)}).substr(0, 16);
}

}  // namespace

LocalWorkerPool::LocalWorkerPool(Connection& connection, std::string batch_id,
                                 std::set<std::string> devices, HostOptions host, Notify notify)
    : connection_(connection),
      batch_id_(std::move(batch_id)),
      devices_(std::move(devices)),
      host_(std::move(host)),
      notify_(std::move(notify)),
      folder_(StateFolderFor(connection.database())) {}

LocalWorkerPool::~LocalWorkerPool() {
  std::erase_if(workers_, [](const LocalWorker& worker) { return worker.pid == 0; });
  for (const LocalWorker& worker : workers_) kill(worker.pid, SIGTERM);
  for (const LocalWorker& worker : workers_) {
    const std::optional<int> status = WaitForExit(worker.pid, absl::Seconds(15));
    if (!status) {
      kill(worker.pid, SIGKILL);
      WaitForExit(worker.pid, absl::Seconds(1));
    } else if (*status == 0 && ListFolder(FolderOf(worker) / "spool").empty()) {
      RemoveTree(FolderOf(worker));
    }
  }
  if (lock_) rmdir(folder_.c_str());
}

absl::Status LocalWorkerPool::Poll() {
  if (!lock_) {
    ABSL_ASSIGN_OR_RETURN(lock_,
                          TryLockFile(fs::path(connection_.socket()).replace_extension("pool")));
    if (!lock_) {
      if (!std::exchange(reported_waiting_, true)) {
        notify_("another command's workers are using the devices; waiting for them");
      }
      return absl::OkStatus();
    }
    ABSL_RETURN_IF_ERROR(ChooseWorkers());
  }
  for (size_t i = 0; i < workers_.size();) {
    ABSL_ASSIGN_OR_RETURN(const bool usable, KeepRunning(workers_[i]));
    if (usable) {
      ++i;
    } else {
      workers_.erase(workers_.begin() + static_cast<ptrdiff_t>(i));
      since_skipping_.reset();
      if (!workers_.empty()) continue;
      ABSL_RETURN_IF_ERROR(RefuseCpuInPlaceOfGpu());
      workers_.push_back({.device = std::string(kCpu), .cores = free_cores_, .host = host_});
    }
  }
  if (since_skipping_ && since_skipping_->Elapsed() < absl::Seconds(1)) return absl::OkStatus();
  return SkipJobsOnceAllAreConnected();
}

std::vector<LocalDevice> LocalWorkerPool::ChooseGpus(const DeviceLocks* locks) {
  const std::vector<LocalDevice> gpus = DiscoverGpus();
  std::set<size_t> chosen;
  for (const std::string& wanted : devices_) {
    std::vector<size_t> free;
    std::map<size_t, std::string> held;
    for (size_t i = 0; i < gpus.size(); ++i) {
      if (!DeviceMatches(wanted, gpus[i].device)) continue;
      const std::string holder = locks != nullptr ? locks->WhoHas(DeviceLocks::OfGpu(gpus[i])) : "";
      if (holder.empty()) {
        free.push_back(i);
      } else {
        held[i] = holder;
      }
    }
    chosen.insert(free.begin(), free.end());
    // Wait for a locked GPU only if no free GPU matches.
    if (free.empty() && !held.empty() && chosen.insert(held.begin()->first).second) {
      notify_(held.begin()->second + "; waiting for it");
    }
  }
  std::vector<LocalDevice> devices;
  devices.reserve(chosen.size());
  for (const size_t i : chosen) devices.push_back(gpus[i]);
  return devices;
}

absl::Status LocalWorkerPool::RefuseCpuInPlaceOfGpu() const {
  if (!devices_.contains("")) return absl::OkStatus();
  return absl::InternalError(
      "the jobs did not run, as no GPU of this host can be used; for CPU results instead, run the "
      "batch with --device cpu");
}

absl::Status LocalWorkerPool::ChooseWorkers() {
  // If the locks cannot be opened, no worker can hold a lock either.
  const absl::StatusOr<DeviceLocks> locks = DeviceLocks::Open();
  std::vector<LocalDevice> devices = ChooseGpus(locks.ok() ? &*locks : nullptr);
  // With a mask, the user or the scheduler has chosen to hide the GPUs.
  if (devices.empty() && devices_ != std::set{std::string(kCpu)} && GpuMasks().empty()) {
    for (const Vendor* vendor : Vendors()) {
      const std::string why = WhyGpusAreUnusable(*vendor);
      if (why.empty()) continue;
      notify_(absl::StrCat(why, "; it needs ", vendor->needs));
      ABSL_RETURN_IF_ERROR(RefuseCpuInPlaceOfGpu());
    }
  }
  if (devices.empty() || devices_.contains(std::string(kCpu))) devices.push_back(CpuDevice());

  const std::vector<int> allowed = AllowedCores();
  std::vector<int> cores = locks.ok() ? locks->FreeAmong(allowed) : allowed;
  if (cores.empty()) {
    notify_(absl::StrCat("no core is free, so timings may be disturbed: ",
                         locks->WhoHas(DeviceLocks::OfCores(allowed))));
    cores = allowed;
  }
  if (cores != allowed) free_cores_ = absl::StrJoin(cores, ",");
  const std::vector<std::vector<int>> shares = ShareCores(devices, cores);
  std::map<std::string, HostOptions> host_by_card;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string& card = devices[i].device.name();
    if (!host_by_card.contains(card)) {
      ABSL_ASSIGN_OR_RETURN(host_by_card[card],
                            WithPythonFor(devices[i], host_, notify_, connection_.stop()));
    }
    const bool divided = devices.size() > 1 && !shares[i].empty();
    workers_.push_back({.device = devices[i].address,
                        .cores = divided ? absl::StrJoin(shares[i], ",") : free_cores_,
                        .host = host_by_card[card]});
  }
  return absl::OkStatus();
}

absl::Status LocalWorkerPool::Start(LocalWorker& worker) {
  ABSL_RETURN_IF_ERROR(MakeFolders(FolderOf(worker)));
  const fs::path log_file = FolderOf(worker) / "log";
  const Fd log(open(log_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!log.valid())
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", log_file.string()));
  SpawnOptions options{
      .argv = {kThisProgram, "worker", "--server", connection_.address(), "--device", worker.device,
               "--name", NameOfWorker(worker.device), "--state-dir", FolderOf(worker), "--batch",
               batch_id_, "--parent-pid", absl::StrCat(getpid())},
      .fds = {log.get(), log.get()}};
  if (!worker.cores.empty()) options.argv.push_back("--cores=" + worker.cores);
  std::ranges::move(worker.host.AsArguments(), std::back_inserter(options.argv));
  ABSL_ASSIGN_OR_RETURN(worker.pid, Spawn(options));
  ++worker.starts;
  return absl::OkStatus();
}

absl::StatusOr<bool> LocalWorkerPool::KeepRunning(LocalWorker& worker) {
  if (worker.pid != 0) {
    const std::optional<int> status = WaitForExit(worker.pid, absl::ZeroDuration());
    if (!status) return true;
    worker.pid = 0;
    const std::string why = LastLogLine(FolderOf(worker) / "log");
    if (WasRefused(*status)) {
      RemoveTree(FolderOf(worker) / "log");
      // Do not fall back to the CPU when the only GPU fails its health check.
      if (why.starts_with(kDeviceIsUnhealthy) && workers_.size() == 1) {
        return absl::InternalError(absl::StrCat(worker.device, ": ", why));
      }
      if (worker.device == kCpu) return absl::FailedPreconditionError(why);
      const bool repeated = std::exchange(last_refusal_, why) == why;
      notify_(absl::StrCat(worker.device, " is not used",
                           repeated ? ", for the same reason" : ": " + why));
      return false;
    }
    const std::string death =
        absl::StrCat("the worker for ", worker.device, " ", DescribeExit(*status));
    if (worker.starts >= kMaxStarts) return absl::InternalError(absl::StrCat(death, ": ", why));
    notify_(death + "; starting another");
  }
  ABSL_RETURN_IF_ERROR(Start(worker));
  return true;
}

absl::Status LocalWorkerPool::SkipJobsOnceAllAreConnected() {
  ABSL_ASSIGN_OR_RETURN(const v1::ListWorkersResponse fleet, connection_.ListWorkers());
  for (const LocalWorker& worker : workers_) {
    if (std::ranges::none_of(fleet.workers(), [&](const v1::WorkerStatus& status) {
          return status.worker().batch_id() == batch_id_ &&
                 status.worker().name() == NameOfWorker(worker.device);
        })) {
      return absl::OkStatus();
    }
  }
  since_skipping_.emplace();
  return connection_.SkipUnrunnableJobs(batch_id_);
}

}  // namespace tandem
