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
  AddNumberOption(parser, "--memory-limit-mb", flags.memory_limit_mb, "N", {1, INT32_MAX},
                  "Limit each job's host memory. Default: 80% of the host's")
      ->group(group);
  AddRepeatedOption(parser, "--pass-env", flags.passed_variables, "NAME",
                    "Let jobs see this environment variable too; repeatable")
      ->check([](const std::string& name) {
        if (WithoutOurCredentials().contains(name)) return "jobs never get tandem's credentials";
        return absl::StrContains(name, '=') ? "takes a name alone" : "";
      })
      ->group(group);
  AddOption(parser, "--run-as", flags.run_as, "USER", "Run jobs as this user. Needs root")
      ->group(group);
}

void AddWorkerConfigFlags(CLI::App& parser, WorkerArgs& args) {
  WorkerConfig& flags = args.config;
  AddOption(parser, "--server", flags.server, "HOST:PORT", "The coordinator")
      ->envname("TANDEM_SERVER")
      ->required();
  CLI::Option* one_device = AddOption(parser, "--device", flags.device, "DEVICE",
                                      "cpu, cuda:N, rocm:N, xpu:N or a GPU's id");
  parser
      .add_flag(
          "--all-devices", flags.all_devices,
          "Start a worker for each GPU, each on its own cores, or for the CPU if there is no GPU")
      ->excludes(one_device);
  AddOption(parser, "--name", flags.name, "NAME", "Default: HOST-DEVICE");
  AddOption(parser, "--state-dir", flags.state_folder, "DIR",
            "Holds the worker's identity, unsent results and jobs' files. Default: below "
            "~/.local/state/tandem");
  AddOption(parser, "--cores", flags.cores, "LIST",
            "The CPU cores to use, such as 0-3,8. Default: all, or the GPU's share");
  AddOption(parser, "--lock-clocks", flags.lock_clocks, "MHZ",
            "Lock the GPU's clock, by default at a rate that it can sustain. Needs root")
      ->expected(0, 1)
      ->default_str(kSteadyClock)
      ->check([](const std::string& text) {
        uint32_t mhz = 0;
        const bool valid = text == kSteadyClock || (absl::SimpleAtoi(text, &mhz) && mhz > 0);
        return valid ? "" : "takes a whole number of megahertz";
      });
  AddOption(parser, "--host", flags.host_name, "NAME",
            "The name to report for this host. In a pod, give the node's name");
  AddNumberOption(parser, "--exit-when-idle", flags.exit_when_idle_seconds, "SECONDS",
                  {0, INT32_MAX}, "Exit once no job has come for this long");
  AddNumberOption(parser, "--grace-seconds", flags.grace_seconds, "N", {0, INT32_MAX},
                  "When told to stop, let the current job run this much longer. Default: 0");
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
