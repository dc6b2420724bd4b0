#include "worker/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/address.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/log_field.h"
#include "base/stop_signal.h"
#include "base/stopwatch.h"
#include "client/cli/all_devices.h"
#include "client/cli/command.h"
#include "client/cli/daemon_log.h"
#include "client/cli/grace_period.h"
#include "client/cli/host_flags.h"
#include "core/batch_rules.h"
#include "core/vocabulary.h"
#include "worker/clock_lock.h"
#include "worker/cpu.h"
#include "worker/device_locks.h"
#include "worker/gpus.h"
#include "worker/memory_cgroup.h"

namespace tandem {
namespace {

constexpr const char* kSteadyClock = "auto";

struct Flags {
  std::string server;
  std::string device;
  bool all_devices = false;
  std::string name;
  std::string host_name;
  std::string state_folder;
  std::string cores;
  std::optional<uint32_t> memory_limit_mb;
  std::optional<double> exit_when_idle_seconds;
  double grace_seconds = 0;
  // Empty, kSteadyClock or a number.
  std::string lock_clocks;
  std::vector<std::string> passed_variables;
  std::string run_as;
  HostFlags host;
  CredentialFlags credentials;
  DaemonLog log;
  std::string batch_id;
  pid_t parent = 0;

  // An embedded command started it, to run the user's own batch.
  bool embedded() const { return !batch_id.empty(); }
};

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
absl::StatusOr<std::optional<DeviceLocks>> LockDevice(const Flags& flags,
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

absl::Status ConfineJobs(const Flags& flags, WorkerOptions& options) {
  Confinement& confinement = options.confinement;
  confinement.device = options.device.env;
  if (!flags.embedded()) confinement.inherited = OnlyAllowedVariables(flags.passed_variables);
  if (!flags.cores.empty()) {
    // Inductor's own ceiling.
    constexpr size_t kMostCompilers = 32;
    const size_t cores = std::min(AllowedCores().size(), kMostCompilers);
    for (const char* variable : {"TORCHINDUCTOR_COMPILE_THREADS", "MAX_JOBS"}) {
      size_t chosen = 0;
      if (!absl::SimpleAtoi(GetEnv(variable), &chosen) || chosen > cores) {
        confinement.inherited[variable] = absl::StrCat(cores);
      }
    }
  }
  if (flags.run_as.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(options.user, JobUser::Find(flags.run_as));
  confinement.user = options.user->name;
  for (const auto& [name, value] : options.user->Variables()) confinement.inherited[name] = value;
  return absl::OkStatus();
}

// A build runs the commit's own code, so it gets no more than a job does. But no GPU is hidden from
// it, as all of the host's workers will use what it makes.
absl::StatusOr<Provisioner> ProvisionerOf(const Flags& flags, const WorkerOptions& options) {
  const Confinement& of_jobs = options.confinement;
  const HostFlags& host = flags.host;
  ABSL_ASSIGN_OR_RETURN(ProvisionCommand command, ProvisionCommand::Parse(host.provision));
  Provisioner provisioner{std::move(command), {.env = of_jobs.inherited, .user = of_jobs.user}};
  if (flags.embedded()) {
    // Its user may have mended the cause since the last command.
    provisioner.cache.forget_failures_before = absl::Now();
  } else {
    const EnvChanges of_jobs_alone = OnlyAllowedVariables(flags.passed_variables);
    const EnvChanges withheld = OnlyVariablesAllowedInBuilds(flags.passed_variables);
    std::erase_if(provisioner.setting.env, [&](const auto& change) {
      return of_jobs_alone.contains(change.first) && !withheld.contains(change.first);
    });
  }
  // For a build that rests on the default environment.
  if (const auto python = options.interpreters.find(std::string(kDefaultEnvironment));
      python != options.interpreters.end()) {
    provisioner.setting.env["TANDEM_DEFAULT_PYTHON"] = python->second.string();
  }
  if (host.build_timeout_seconds) {
    provisioner.setting.timeout = absl::Seconds(*host.build_timeout_seconds);
  }
  constexpr double kDefaultGigabytes = 50;
  provisioner.cache.max_bytes =
      static_cast<uint64_t>(1e9 * host.build_cache_gb.value_or(kDefaultGigabytes));
  if (std::error_code ignored; !host.build_cache_folder.empty()) {
    provisioner.cache.folder = fs::absolute(host.build_cache_folder, ignored).lexically_normal();
  }
  return provisioner;
}

absl::StatusOr<WorkerOptions> OptionsOf(const Flags& flags) {
  WorkerOptions options{.server = flags.server, .batch_id = flags.batch_id};
  // An embedded command's private socket takes none, whatever the environment says.
  if (!flags.embedded()) {
    ABSL_ASSIGN_OR_RETURN(options.credentials, flags.credentials.Read());
  }
  ABSL_ASSIGN_OR_RETURN(options.device, FindDevice(flags.device));
  if (!options.device.driver_version.empty()) {
    options.conditions["driver"] = options.device.driver_version;
  }
  if (!flags.lock_clocks.empty()) options.conditions["locked_clock"] = flags.lock_clocks;
  options.host = flags.host_name.empty() ? HostName() : flags.host_name;
  options.name =
      flags.name.empty() ? absl::StrCat(options.host, "-", options.device.address) : flags.name;
  if (flags.exit_when_idle_seconds) {
    options.exit_when_idle = absl::Seconds(*flags.exit_when_idle_seconds);
  }
  ABSL_ASSIGN_OR_RETURN(const Interpreters named, flags.host.NamedInterpreters());
  options.default_is_a_guess = !named.contains(std::string(kDefaultEnvironment));
  ABSL_ASSIGN_OR_RETURN(options.interpreters, flags.host.AllInterpreters());
  options.cache_folder = WorkerCacheFolder();
  options.memory_limit_bytes =
      flags.memory_limit_mb ? uint64_t{*flags.memory_limit_mb} << 20U : HostMemoryBytes() / 5 * 4;
  ABSL_RETURN_IF_ERROR(ConfineJobs(flags, options));
  if (!flags.host.provision.empty()) {
    ABSL_ASSIGN_OR_RETURN(options.provisioner, ProvisionerOf(flags, options));
  }
  return options;
}

absl::StatusOr<std::optional<ClockLock>> LockClocks(const Flags& flags, const LocalDevice& device,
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

absl::Status WorkOnOneDevice(const Flags& flags, const WorkerStop& stop) {
  ABSL_ASSIGN_OR_RETURN(WorkerOptions options, OptionsOf(flags));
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

absl::StatusOr<Exit> Work(const Flags& flags, const CLI::App& parser,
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

void AddIsolationFlags(CLI::App& parser, Flags& flags) {
  const std::string group = "Isolating jobs";
  parser
      .add_option("--memory-limit-mb", flags.memory_limit_mb,
                  "The most host memory for a job. Default: 80% of the host's")
      ->type_name("N")
      ->check(Between(1, INT32_MAX))
      ->group(group);
  parser
      .add_option("--pass-env", flags.passed_variables,
                  "One more of its environment variables that jobs may see; repeatable")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check([](const std::string& name) {
        if (WithoutOurCredentials().contains(name)) return "jobs never get tandem's credentials";
        return absl::StrContains(name, '=') ? "takes a name alone" : "";
      })
      ->group(group);
  parser.add_option("--run-as", flags.run_as, "Run jobs as this user. It needs root")
      ->type_name("USER")
      ->group(group);
}

}  // namespace

Command AddWorker(CLI::App& app) {
  CLI::App& parser = AddParser(app, "worker", "Run jobs on a device",
                               "tandem worker --server bench:7070 --all-devices\n"
                               "tandem worker --server bench:7070 --device cuda:0\n"
                               "tandem worker --server bench:7070 --device cpu --cores 8-15 "
                               "--python nightly=/opt/nightly/bin/python");
  const auto flags = std::make_shared<Flags>();
  parser.add_option("--server", flags->server, "The coordinator")
      ->type_name("HOST:PORT")
      ->envname("TANDEM_SERVER")
      ->required();
  CLI::Option* device =
      parser.add_option("--device", flags->device, "cpu, cuda:N, rocm:N, xpu:N or a GPU's id")
          ->type_name("DEVICE");
  parser
      .add_flag("--all-devices", flags->all_devices,
                "Start a worker for each GPU, on cores of its own; without a GPU, for the CPU")
      ->excludes(device);
  parser.add_option("--name", flags->name, "Default: HOST-DEVICE")->type_name("NAME");
  parser
      .add_option(
          "--state-dir", flags->state_folder,
          "For its identity, unsent results and jobs' files. Default: below ~/.local/state/tandem")
      ->type_name("DIR");
  parser
      .add_option("--cores", flags->cores,
                  "The CPU cores that it may use, such as 0-3,8. Default: all")
      ->type_name("LIST");
  parser
      .add_option("--lock-clocks", flags->lock_clocks,
                  "Hold the GPU's clock, by default at one that it can sustain. It needs root")
      ->type_name("MHZ")
      ->expected(0, 1)
      ->default_str(kSteadyClock)
      ->check([](const std::string& text) {
        uint32_t mhz = 0;
        const bool valid = text == kSteadyClock || (absl::SimpleAtoi(text, &mhz) && mhz > 0);
        return valid ? "" : "takes a whole number of megahertz";
      });
  parser.add_option("--host", flags->host_name, "What to call this host; in a pod, its node")
      ->type_name("NAME");
  parser
      .add_option("--exit-when-idle", flags->exit_when_idle_seconds,
                  "Exit once no job has come for this long")
      ->type_name("SECONDS")
      ->check(Between(0, INT32_MAX));
  parser
      .add_option("--grace-seconds", flags->grace_seconds,
                  "When told to stop, let the present job run this much longer. Default: 0")
      ->type_name("N")
      ->check(Between(0, INT32_MAX));
  flags->host.AddTo(parser);
  flags->log.AddTo(parser);
  AddIsolationFlags(parser, *flags);
  flags->credentials.AddTo(parser);
  // Hidden: for the workers that an embedded command starts.
  parser.add_option("--batch", flags->batch_id)->group("");
  parser.add_option("--parent-pid", flags->parent)->group("");
  return {&parser,
          [flags, &parser](const std::stop_token& stop) { return Work(*flags, parser, stop); }};
}

}  // namespace tandem
