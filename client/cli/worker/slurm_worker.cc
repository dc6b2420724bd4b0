#include "client/cli/worker/slurm_worker.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/address.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/process.h"
#include "client/cli/worker/host_flags.h"
#include "core/batch/device_names.h"
#include "core/batch/vocabulary.h"
#include "core/text/display.h"
#include "worker/slurm/commands.h"

namespace tandem {
namespace {

// For handing a job back, between the end of the grace and the time limit.
constexpr uint32_t kLeavingSeconds = 10;

std::string Absolute(const fs::path& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored);
}

// The interpreters may exist on the nodes alone, so they are not looked for.
absl::StatusOr<std::vector<std::string>> EnvironmentsOf(const std::vector<std::string>& pythons) {
  ABSL_ASSIGN_OR_RETURN(const auto paths, ParsePythons(pythons));
  std::set<std::string> names = {std::string(kDefaultEnvironment)};
  for (const auto& [name, path] : paths) names.insert(name);
  return std::vector<std::string>(names.begin(), names.end());
}

absl::Status AddCredentials(const CredentialFlags& flags, std::vector<std::string>& command) {
  if (flags.token_file.empty() && !GetEnv("TANDEM_TOKEN").empty()) {
    return absl::InvalidArgumentError(
        "$TANDEM_TOKEN is not passed on, as Slurm would store it; give --token-file, with a "
        "worker's token that the nodes can read");
  }
  for (const auto& [flag, path] :
       {std::pair("--token-file=", flags.token_file), std::pair("--tls-ca=", flags.authority_file),
        std::pair("--tls-cert=", flags.certificate_file),
        std::pair("--tls-key=", flags.key_file)}) {
    if (!path.empty()) command.push_back(flag + Absolute(path));
  }
  if (flags.tls) command.emplace_back("--tls");
  if (flags.insecure) command.emplace_back("--insecure");
  return absl::OkStatus();
}

absl::StatusOr<std::string> ScriptOf(const SlurmWorkerFlags& flags, const std::string& kind) {
  const std::string& server = flags.worker_server.empty() ? flags.server : flags.worker_server;
  ABSL_RETURN_IF_ERROR(CheckAddress(server));
  std::error_code ignored;
  std::vector<std::string> command = {
      flags.program.empty() ? fs::read_symlink(kThisProgram, ignored).string() : flags.program,
      "worker", "--server=" + server,
      // The first of those that Slurm granted.
      absl::StrCat("--device=", kind, kind == kCpu ? "" : ":0"),
      absl::StrCat("--exit-when-idle=", flags.idle_seconds)};
  if (flags.grace_seconds > 0) {
    command.push_back(absl::StrCat("--grace-seconds=", flags.grace_seconds));
  }
  for (const std::string& python : flags.pythons) command.push_back("--python=" + python);
  if (!flags.provision.empty()) command.push_back("--provision=" + flags.provision);
  ABSL_RETURN_IF_ERROR(AddCredentials(flags.credentials, command));
  command.insert(command.end(), flags.worker_arguments.begin(), flags.worker_arguments.end());

  std::string script = "#!/bin/bash\nset -e\n";
  for (const std::string& line : flags.setup) absl::StrAppend(&script, line, "\n");
  // By exec, so that Slurm's signals reach the worker.
  return absl::StrCat(script, "exec ", ShellWords(command), "\n");
}

absl::StatusOr<std::string> JobNameOf(const SlurmWorkerFlags& flags, const SlurmWorker& worker) {
  if (flags.job_name.empty()) {
    return absl::StrCat(
        "tandem-", worker.device, "-",
        Digest({flags.server, absl::StrJoin(worker.environments, "\n")}).substr(0, 6),
        worker.builds_commits ? "-builds" : "");
  }
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("._-", c); };
  if (flags.job_name.size() <= 100 && std::ranges::all_of(flags.job_name, fits)) {
    return flags.job_name;
  }
  return absl::InvalidArgumentError("--job-name takes up to 100 letters, digits, '.', '_' and '-'");
}

absl::StatusOr<std::vector<std::string>> SbatchOptionsOf(const SlurmWorkerFlags& flags,
                                                         const std::string& kind,
                                                         const fs::path& log_pattern) {
  std::vector<std::string> options = {"--output=" + log_pattern.string()};
  bool asks_for_gpus = false;
  for (const std::string& argument : flags.sbatch_arguments) {
    // sbatch would take any other word for the script.
    if (!argument.starts_with('-') || argument == "--") {
      return absl::InvalidArgumentError(absl::StrCat(
          "--sbatch ", argument, ": write an option as one word, such as --sbatch=--time=4:00:00"));
    }
    asks_for_gpus |= argument.starts_with("--gpus") || argument.starts_with("-G") ||
                     argument.starts_with("--gres=");
  }
  if (kind != kCpu && !asks_for_gpus) options.emplace_back("--gres=gpu:1");
  if (flags.grace_seconds > 0) {
    options.push_back(absl::StrCat("--signal=B:TERM@", flags.grace_seconds + kLeavingSeconds));
  }
  options.insert(options.end(), flags.sbatch_arguments.begin(), flags.sbatch_arguments.end());
  return options;
}

}  // namespace

absl::StatusOr<SlurmWorker> SlurmWorker::Describe(const SlurmWorkerFlags& flags) {
  SlurmWorker worker;
  ABSL_ASSIGN_OR_RETURN(worker.device, ParseDevice(flags.device), _.SetPrepend() << "--device: ");
  ABSL_ASSIGN_OR_RETURN(worker.environments, EnvironmentsOf(flags.pythons));
  worker.builds_commits = !flags.provision.empty();
  ABSL_ASSIGN_OR_RETURN(worker.job_name, JobNameOf(flags, worker));
  const std::string kind = KindOfDevice(worker.device);
  ABSL_ASSIGN_OR_RETURN(worker.script, ScriptOf(flags, kind));

  const fs::path folder =
      Absolute(flags.log_folder.empty() ? UserFolder("XDG_STATE_HOME", ".local/state") / "slurm"
                                        : fs::path(flags.log_folder));
  if (folder.string().find_first_of("%\\") != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("--log-dir: Slurm would misread the % or \\ in ", folder.string()));
  }
  worker.script_file = folder / (worker.job_name + ".sh");
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> options,
                        SbatchOptionsOf(flags, kind, folder / (worker.job_name + "-%j.log")));
  worker.sbatch_command = SbatchCommand(worker.job_name, options, worker.script_file);
  return worker;
}

}  // namespace tandem
