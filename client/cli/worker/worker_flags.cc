#include "client/cli/worker/worker_flags.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "client/cli/command.h"
#include "core/batch/vocabulary.h"
#include "worker/device/cpu.h"
#include "worker/device/gpus.h"
#include "worker/process/job_variables.h"

namespace tandem {
namespace {

constexpr const char* kSteadyClock = "auto";

absl::Status ConfineJobs(const WorkerFlags& flags, WorkerOptions& options) {
  Confinement& confinement = options.confinement;
  confinement.device = options.device.env;
  if (!flags.embedded()) confinement.inherited = OnlyAllowedVariables(flags.passed_variables);
  if (!flags.cores.empty() || flags.on_default_share) {
    // Inductor's own ceiling.
    constexpr size_t kMaxCompilers = 32;
    const size_t cores = std::min(AllowedCores().size(), kMaxCompilers);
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
absl::StatusOr<Provisioner> ProvisionerOf(const WorkerFlags& flags, const WorkerOptions& options) {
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

void AddIsolationFlags(CLI::App& parser, WorkerFlags& flags) {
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

void WorkerFlags::AddTo(CLI::App& parser) {
  parser.add_option("--server", server, "The coordinator")
      ->type_name("HOST:PORT")
      ->envname("TANDEM_SERVER")
      ->required();
  CLI::Option* one_device =
      parser.add_option("--device", device, "cpu, cuda:N, rocm:N, xpu:N or a GPU's id")
          ->type_name("DEVICE");
  parser
      .add_flag("--all-devices", all_devices,
                "Start a worker for each GPU, on cores of its own; without a GPU, for the CPU")
      ->excludes(one_device);
  parser.add_option("--name", name, "Default: HOST-DEVICE")->type_name("NAME");
  parser
      .add_option(
          "--state-dir", state_folder,
          "For its identity, unsent results and jobs' files. Default: below ~/.local/state/tandem")
      ->type_name("DIR");
  parser
      .add_option("--cores", cores,
                  "The CPU cores that it may use, such as 0-3,8. Default: all, or its GPU's share")
      ->type_name("LIST");
  parser
      .add_option("--lock-clocks", lock_clocks,
                  "Hold the GPU's clock, by default at one that it can sustain. It needs root")
      ->type_name("MHZ")
      ->expected(0, 1)
      ->default_str(kSteadyClock)
      ->check([](const std::string& text) {
        uint32_t mhz = 0;
        const bool valid = text == kSteadyClock || (absl::SimpleAtoi(text, &mhz) && mhz > 0);
        return valid ? "" : "takes a whole number of megahertz";
      });
  parser.add_option("--host", host_name, "What to call this host; in a pod, its node")
      ->type_name("NAME");
  parser
      .add_option("--exit-when-idle", exit_when_idle_seconds,
                  "Exit once no job has come for this long")
      ->type_name("SECONDS")
      ->check(Between(0, INT32_MAX));
  parser
      .add_option("--grace-seconds", grace_seconds,
                  "When told to stop, let the present job run this much longer. Default: 0")
      ->type_name("N")
      ->check(Between(0, INT32_MAX));
  host.AddTo(parser);
  log.AddTo(parser);
  AddIsolationFlags(parser, *this);
  credentials.AddTo(parser);
  // Hidden: for the workers that an embedded command starts.
  parser.add_option("--batch", batch_id)->group("");
  parser.add_option("--parent-pid", parent)->group("");
}

absl::StatusOr<WorkerOptions> WorkerFlags::Read() const {
  WorkerOptions options{.server = server, .batch_id = batch_id};
  // An embedded command's private socket takes none, whatever the environment says.
  if (!embedded()) {
    ABSL_ASSIGN_OR_RETURN(options.credentials, credentials.Read());
  }
  ABSL_ASSIGN_OR_RETURN(options.device, FindDevice(device));
  if (!options.device.driver_version.empty()) {
    options.conditions["driver"] = options.device.driver_version;
  }
  if (!lock_clocks.empty()) options.conditions["locked_clock"] = lock_clocks;
  options.host = host_name.empty() ? HostName() : host_name;
  options.name = name.empty() ? absl::StrCat(options.host, "-", options.device.address) : name;
  if (exit_when_idle_seconds) {
    options.exit_when_idle = absl::Seconds(*exit_when_idle_seconds);
  }
  ABSL_ASSIGN_OR_RETURN(const Interpreters named, host.NamedInterpreters());
  options.default_is_a_guess = !named.contains(std::string(kDefaultEnvironment));
  ABSL_ASSIGN_OR_RETURN(options.interpreters, host.AllInterpreters());
  options.cache_folder = WorkerCacheFolder();
  options.memory_limit_bytes =
      memory_limit_mb ? uint64_t{*memory_limit_mb} << 20U : HostMemoryBytes() / 5 * 4;
  ABSL_RETURN_IF_ERROR(ConfineJobs(*this, options));
  if (!host.provision.empty()) {
    ABSL_ASSIGN_OR_RETURN(options.provisioner, ProvisionerOf(*this, options));
  }
  return options;
}

}  // namespace tandem
