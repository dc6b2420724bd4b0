#include "worker/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/stop_signal.h"
#include "base/stopwatch.h"
#include "client/cli/command.h"
#include "client/cli/daemon_log.h"
#include "client/cli/grace_period.h"
#include "client/cli/host_flags.h"
#include "core/batch_rules.h"
#include "core/vocabulary.h"
#include "worker/cpu.h"
#include "worker/gpus.h"

namespace tandem {
namespace {

struct Flags {
  std::string server;
  std::string device;
  std::string name;
  std::string host_name;
  std::string state_folder;
  std::string cores;
  std::optional<uint32_t> memory_limit_mb;
  std::optional<double> exit_when_idle_seconds;
  double grace_seconds = 0;
  HostFlags host;
  CredentialFlags credentials;
  DaemonLog log;
  std::string batch_id;
  pid_t parent = 0;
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

absl::StatusOr<Exit> Work(const Flags& flags, const std::stop_token& stop) {
  if (flags.parent != 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != flags.parent) return Exit::kFine;
  }
  ABSL_RETURN_IF_ERROR(CheckAddress(flags.server));
  ABSL_RETURN_IF_ERROR(CheckText("--name", flags.name));
  ABSL_RETURN_IF_ERROR(CheckText("--host", flags.host_name));
  if (!flags.cores.empty()) {
    ABSL_RETURN_IF_ERROR(ConfineToCores(flags.cores));
  }
  WorkerOptions options{.server = flags.server, .batch_id = flags.batch_id};
  // An embedded command's private socket takes none, whatever the environment says.
  if (flags.batch_id.empty()) {
    ABSL_ASSIGN_OR_RETURN(options.credentials, flags.credentials.Read());
  }
  ABSL_ASSIGN_OR_RETURN(options.device, FindDevice(flags.device));
  options.host = flags.host_name.empty() ? HostName() : flags.host_name;
  if (flags.exit_when_idle_seconds) {
    options.exit_when_idle = absl::Seconds(*flags.exit_when_idle_seconds);
  }
  options.name =
      flags.name.empty() ? absl::StrCat(options.host, "-", options.device.address) : flags.name;
  ABSL_ASSIGN_OR_RETURN(const Interpreters named, flags.host.NamedInterpreters());
  options.default_is_a_guess = !named.contains(std::string(kDefaultEnvironment));
  ABSL_ASSIGN_OR_RETURN(options.interpreters, flags.host.AllInterpreters());
  options.cache_folder = WorkerCacheFolder();
  options.memory_limit_bytes =
      flags.memory_limit_mb ? uint64_t{*flags.memory_limit_mb} << 20U : HostMemoryBytes() / 5 * 4;
  ABSL_ASSIGN_OR_RETURN(const StateFolder state, flags.state_folder.empty() ? OpenDefaultState(options) : OpenNamedState(flags.state_folder, stop));
  flags.log.Start();
  const GracePeriod grace(stop, absl::Seconds(flags.grace_seconds));
  ABSL_RETURN_IF_ERROR(RunWorker(options, state, {.after_the_job = stop, .at_once = grace.over()}));
  return Exit::kFine;
}

}  // namespace

Command AddWorker(CLI::App& app) {
  CLI::App& parser = AddParser(app, "worker", "Run jobs on one device",
                               "tandem worker --server bench:7070 --device cuda:0\n"
                               "tandem worker --server bench:7070 --device cpu --cores 8-15 "
                               "--python nightly=/opt/nightly/bin/python");
  const auto flags = std::make_shared<Flags>();
  parser.add_option("--server", flags->server, "The coordinator")
      ->type_name("HOST:PORT")
      ->envname("TANDEM_SERVER")
      ->required();
  parser.add_option("--device", flags->device, "cpu, cuda:N, rocm:N or xpu:N")
      ->type_name("DEVICE")
      ->required();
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
      .add_option("--memory-limit-mb", flags->memory_limit_mb,
                  "The most host memory for a job. Default: 80% of the host's")
      ->type_name("N")
      ->check(Between(1, INT32_MAX));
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
  flags->credentials.AddTo(parser);
  // Hidden: for the workers that an embedded command starts.
  parser.add_option("--batch", flags->batch_id)->group("");
  parser.add_option("--parent-pid", flags->parent)->group("");
  return {&parser, [flags](const std::stop_token& stop) { return Work(*flags, stop); }};
}

}  // namespace tandem
