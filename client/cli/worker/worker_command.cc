#include <algorithm>
#include <array>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/worker/host_flags.h"
#include "worker/daemon/startup.h"
#include "worker/process/job_variables.h"

namespace tandem {
namespace {

constexpr const char* kSteadyClock = "auto";

struct WorkerArgs {
  WorkerConfig config;
  HostFlags host;
  CredentialFlags credentials;
  DaemonLog log;
};

void AddIsolationFlags(CLI::App& parser, WorkerConfig& flags) {
  const std::string group = "Isolating jobs";
  parser
      .add_option("--memory-limit-mb", flags.memory_limit_mb,
                  "Limit each job's host memory. Default: 80% of the host's")
      ->type_name("N")
      ->check(Between(1, INT32_MAX))
      ->group(group);
  parser
      .add_option("--pass-env", flags.passed_variables,
                  "Let jobs see this environment variable too; repeatable")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check([](const std::string& name) {
        if (WithoutOurCredentials().contains(name)) return "jobs never get tandem's credentials";
        return absl::StrContains(name, '=') ? "takes a name alone" : "";
      })
      ->group(group);
  parser.add_option("--run-as", flags.run_as, "Run jobs as this user. Needs root")
      ->type_name("USER")
      ->group(group);
}

void AddWorkerConfigFlags(CLI::App& parser, WorkerArgs& args) {
  WorkerConfig& flags = args.config;
  parser.add_option("--server", flags.server, "The coordinator")
      ->type_name("HOST:PORT")
      ->envname("TANDEM_SERVER")
      ->required();
  CLI::Option* one_device =
      parser.add_option("--device", flags.device, "cpu, cuda:N, rocm:N, xpu:N or a GPU's id")
          ->type_name("DEVICE");
  parser
      .add_flag(
          "--all-devices", flags.all_devices,
          "Start a worker for each GPU, each on its own cores, or for the CPU if there is no GPU")
      ->excludes(one_device);
  parser.add_option("--name", flags.name, "Default: HOST-DEVICE")->type_name("NAME");
  parser
      .add_option("--state-dir", flags.state_folder,
                  "Holds the worker's identity, unsent results and jobs' files. Default: below "
                  "~/.local/state/tandem")
      ->type_name("DIR");
  parser
      .add_option("--cores", flags.cores,
                  "The CPU cores to use, such as 0-3,8. Default: all, or the GPU's share")
      ->type_name("LIST");
  parser
      .add_option("--lock-clocks", flags.lock_clocks,
                  "Lock the GPU's clock, by default at a rate that it can sustain. Needs root")
      ->type_name("MHZ")
      ->expected(0, 1)
      ->default_str(kSteadyClock)
      ->check([](const std::string& text) {
        uint32_t mhz = 0;
        const bool valid = text == kSteadyClock || (absl::SimpleAtoi(text, &mhz) && mhz > 0);
        return valid ? "" : "takes a whole number of megahertz";
      });
  parser
      .add_option("--host", flags.host_name,
                  "The name to report for this host. In a pod, give the node's name")
      ->type_name("NAME");
  parser
      .add_option("--exit-when-idle", flags.exit_when_idle_seconds,
                  "Exit once no job has come for this long")
      ->type_name("SECONDS")
      ->check(Between(0, INT32_MAX));
  parser
      .add_option("--grace-seconds", flags.grace_seconds,
                  "When told to stop, let the current job run this much longer. Default: 0")
      ->type_name("N")
      ->check(Between(0, INT32_MAX));
  args.host.AddTo(parser);
  args.log.AddTo(parser);
  AddIsolationFlags(parser, flags);
  args.credentials.AddTo(parser);
  // These hidden flags are for the workers that tandem itself starts.
  parser.add_option("--batch", flags.batch_id)->group("");
  parser.add_option("--parent-pid", flags.parent)->group("");
}

// Returns the flags as the user gave them, except the flags that differ for each device's worker.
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

absl::StatusOr<Exit> Work(const WorkerArgs& args, const CLI::App& parser,
                          const std::stop_token& signal) {
  WorkerConfig config = args.config;
  config.host = args.host;
  config.read_credentials = [&] { return args.credentials.Read(); };
  args.log.Start();
  ABSL_RETURN_IF_ERROR(RunWorkerDaemon(config, SharedFlags(parser), signal));
  return Exit::kSuccess;
}

}  // namespace

Command AddWorker(CLI::App& app) {
  CLI::App& parser = AddParser(app, "worker", "Run jobs on a device",
                               "tandem worker --server bench:7070 --all-devices\n"
                               "tandem worker --server bench:7070 --device cuda:0\n"
                               "tandem worker --server bench:7070 --device cpu --cores 8-15 "
                               "--python nightly=/opt/nightly/bin/python");
  const auto flags = std::make_shared<WorkerArgs>();
  AddWorkerConfigFlags(parser, *flags);
  return {&parser,
          [flags, &parser](const std::stop_token& stop) { return Work(*flags, parser, stop); }};
}

}  // namespace tandem
