#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/address.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/log_field.h"
#include "base/stop_signal.h"
#include "client/cli/command.h"
#include "client/cli/worker/gpu_python.h"
#include "client/cli/worker/worker_flags.h"
#include "core/text/text.h"
#include "worker/daemon/all_devices.h"
#include "worker/daemon/grace_period.h"
#include "worker/daemon/worker.h"
#include "worker/device/clock_lock.h"
#include "worker/device/core_shares.h"
#include "worker/device/cpu.h"
#include "worker/device/device_locks.h"
#include "worker/device/gpus.h"
#include "worker/process/memory_cgroup.h"

namespace tandem {
namespace {

absl::StatusOr<StateFolder> OpenNamedState(const fs::path& folder, const std::stop_token& stop) {
  // The worker that this one replaces may still be on its way out.
  for (const Stopwatch waited; waited.Elapsed() < absl::Seconds(5);) {
    ABSL_ASSIGN_OR_RETURN(std::optional<StateFolder> state, StateFolder::TryOpen(folder));
    if (state) return *std::move(state);
    if (!SleepUnlessStopped(stop, absl::Milliseconds(50))) break;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("--state-dir: another worker is using ", folder.string()));
}

// The same after a restart, so that the worker finds its spool.
absl::StatusOr<StateFolder> OpenDefaultState(const WorkerOptions& options) {
  const std::string stem = Digest({HostName(), options.server, options.name}).substr(0, 16);
  for (int twin = 1;; ++twin) {
    const fs::path folder =
        UserFolder("XDG_STATE_HOME", ".local/state") / "workers" / absl::StrCat(stem, "-", twin);
    ABSL_ASSIGN_OR_RETURN(std::optional<StateFolder> state, StateFolder::TryOpen(folder));
    if (state) return *std::move(state);
  }
}

// An embedded command's worker claims no cores, and waits for its GPU.
absl::StatusOr<std::optional<DeviceLocks>> LockDevice(const WorkerFlags& flags,
                                                      const WorkerOptions& options,
                                                      const std::stop_token& stop) {
  const bool on_gpu = VendorOf(options.device) != nullptr;
  std::vector<DeviceLocks::Resource> wanted;
  if (on_gpu) wanted = DeviceLocks::OfGpu(options.device);
  if (!flags.embedded() && (!on_gpu || !flags.cores.empty())) {
    std::ranges::move(DeviceLocks::OfCores(AllowedCores()), std::back_inserter(wanted));
  }
  absl::StatusOr<DeviceLocks> locks = DeviceLocks::Open();
  if (!locks.ok() && flags.embedded()) return std::nullopt;
  ABSL_RETURN_IF_ERROR(locks.status());
  // The worker that this one replaces may still be on its way out.
  const absl::Duration patience = flags.embedded() ? absl::InfiniteDuration() : absl::Seconds(2);
  for (const Stopwatch waited;;) {
    const absl::Status taken = locks->Take(wanted, options.name);
    if (taken.ok()) return *std::move(locks);
    if (!absl::IsAlreadyExists(taken)) return absl::FailedPreconditionError(taken.message());
    if (waited.Elapsed() > patience) {
      return absl::AlreadyExistsError(
          absl::StrCat(taken.message(), "; give each worker its own --device or --cores"));
    }
    if (!SleepUnlessStopped(stop, absl::Milliseconds(100))) return absl::CancelledError("stopped");
  }
}

absl::StatusOr<std::optional<ClockLock>> LockClocks(const WorkerFlags& flags,
                                                    const LocalDevice& device,
                                                    const std::optional<DeviceLocks>& locks) {
  if (!locks) return std::nullopt;
  if (flags.lock_clocks.empty()) {
    ClockLock::ReleaseAbandoned(device, *locks);
    return std::nullopt;
  }
  uint32_t mhz = 0;
  const bool given = absl::SimpleAtoi(flags.lock_clocks, &mhz);
  return ClockLock::Take(device, given ? std::optional(mhz) : std::nullopt, *locks);
}

// Keeps to the cores that --all-devices would give the GPU, so that workers which are started one
// by one do not launch kernels from the same cores. Returns whether the device has such a share.
absl::StatusOr<bool> ConfineToShareOf(const LocalDevice& gpu) {
  if (VendorOf(gpu) == nullptr) return false;
  const std::vector<LocalDevice> gpus = DiscoverGpus();
  const std::vector<std::vector<int>> shares = ShareCores(gpus, AllowedCores());
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (gpus[i].device.id() != gpu.device.id() || shares[i].empty()) continue;
    ABSL_RETURN_IF_ERROR(ConfineToCores(absl::StrJoin(shares[i], ",")));
    return true;
  }
  return false;
}

absl::Status WorkOnOneDevice(WorkerFlags flags, const WorkerStop& stop) {
  // An embedded command has chosen the cores and the Python already.
  if (!flags.embedded()) {
    ABSL_ASSIGN_OR_RETURN(const LocalDevice device, FindDevice(flags.device));
    if (flags.cores.empty()) {
      ABSL_ASSIGN_OR_RETURN(flags.on_default_share, ConfineToShareOf(device));
    }
    const auto log = [](const std::string& line) { LOG(INFO) << line; };
    ABSL_ASSIGN_OR_RETURN(flags.host, WithPythonFor(device, flags.host, log, stop.after_the_job));
  }
  ABSL_ASSIGN_OR_RETURN(WorkerOptions options, flags.Read());
  ABSL_ASSIGN_OR_RETURN(const auto locks, LockDevice(flags, options, stop.after_the_job));
  ABSL_ASSIGN_OR_RETURN(const StateFolder state, flags.state_folder.empty() ? OpenDefaultState(options) : OpenNamedState(flags.state_folder, stop.after_the_job));
  ABSL_ASSIGN_OR_RETURN(const auto clocks, LockClocks(flags, options.device, locks));
  if (!flags.embedded()) {
    const absl::StatusOr<fs::path> cgroup = ClaimDelegatedCgroup();
    options.cgroup = cgroup.value_or("");
    LOG(INFO) << "a job's memory is limited by " << (cgroup.ok() ? "a cgroup" : "polling")
              << Field("limit_mb", options.memory_limit_bytes >> 20U)
              << (cgroup.ok() ? "" : Field("cause", cgroup.status().message()));
    LOG_IF(WARNING, options.confinement.inherited.contains("HF_TOKEN"))
        << "jobs do not get HF_TOKEN, unless you add --pass-env HF_TOKEN";
  }
  return RunWorker(options, state, stop);
}

// As they were given, but for those that each device's worker has its own of.
std::vector<std::string> SharedFlags(const CLI::App& parser) {
  constexpr std::array<std::string_view, 5> kOwn = {"--all-devices", "--cores", "--name",
                                                    "--state-dir", "--parent-pid"};
  std::vector<std::string> shared;
  for (const CLI::Option* option : parser.get_options()) {
    if (option->get_lnames().empty()) continue;
    const std::string name = "--" + option->get_lnames().front();
    if (std::ranges::find(kOwn, name) != kOwn.end()) continue;
    for (const std::string& value : option->results()) {
      if (!value.empty()) shared.push_back(absl::StrCat(name, "=", value));
    }
  }
  return shared;
}

absl::StatusOr<Exit> Work(const WorkerFlags& flags, const CLI::App& parser,
                          const std::stop_token& signal) {
  if (flags.parent != 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != flags.parent) return Exit::kFine;
  }
  if (flags.device.empty() && !flags.all_devices) {
    return absl::InvalidArgumentError("--device or --all-devices is required");
  }
  ABSL_RETURN_IF_ERROR(CheckAddress(flags.server));
  ABSL_RETURN_IF_ERROR(CheckText("--name", flags.name));
  ABSL_RETURN_IF_ERROR(CheckText("--host", flags.host_name));
  if (!flags.cores.empty()) {
    ABSL_RETURN_IF_ERROR(ConfineToCores(flags.cores));
  }
  // Or a job of the same user could read the token from our memory or our environment.
  if (!flags.embedded()) prctl(PR_SET_DUMPABLE, 0);
  flags.log.Start();
  const GracePeriod grace(signal, absl::Seconds(flags.grace_seconds));
  const WorkerStop stop{.after_the_job = signal, .at_once = grace.over()};
  if (flags.all_devices) {
    // For the workers to share. They say so if there is none.
    ClaimDelegatedCgroup().IgnoreError();
    ABSL_RETURN_IF_ERROR(
        RunAllDevices({SharedFlags(parser), flags.name, flags.state_folder}, stop));
  } else {
    ABSL_RETURN_IF_ERROR(WorkOnOneDevice(flags, stop));
  }
  return Exit::kFine;
}

}  // namespace

Command AddWorker(CLI::App& app) {
  CLI::App& parser = AddParser(app, "worker", "Run jobs on a device",
                               "tandem worker --server bench:7070 --all-devices\n"
                               "tandem worker --server bench:7070 --device cuda:0\n"
                               "tandem worker --server bench:7070 --device cpu --cores 8-15 "
                               "--python nightly=/opt/nightly/bin/python");
  const auto flags = std::make_shared<WorkerFlags>();
  flags->AddTo(parser);
  return {&parser,
          [flags, &parser](const std::stop_token& stop) { return Work(*flags, parser, stop); }};
}

}  // namespace tandem
