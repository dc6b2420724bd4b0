#include "worker/daemon/host_options.h"

#include <unistd.h>

#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "worker/device/gpu_pytorch.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {
namespace {

absl::Status BadPython(std::string_view python, std::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("--python ", python, ": ", why));
}

// The launcher sets this variable, unless the user has set TANDEM_DEFAULT_PYTHON.
constexpr const char* kInstallerVariable = "TANDEM_PYTORCH_INSTALLER";

absl::StatusOr<fs::path> ActivePythonFor(const LocalDevice& gpu, const std::stop_token& stop) {
  const std::string name(kDefaultEnvironment);
  ABSL_ASSIGN_OR_RETURN(fs::path python, FindProgram("python3"));
  ABSL_ASSIGN_OR_RETURN(Environments environments,
                        Environments::Create({{name, python}}, {}, WorkerCacheFolder()));
  ABSL_RETURN_IF_ERROR(environments.Check(name, gpu, stop).status());
  return python;
}

absl::StatusOr<fs::path> PinnedPythonFor(const LocalDevice& gpu, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const PinnedPyTorch pinned, PinnedPyTorchFor(gpu));
  std::vector<std::string> argv = {GetEnv(kInstallerVariable), pinned.variant};
  argv.insert(argv.end(), pinned.steps.begin(), pinned.steps.end());
  ABSL_ASSIGN_OR_RETURN(FdPair pipe, MakePipe());
  ABSL_ASSIGN_OR_RETURN(const pid_t pid,
                        Spawn({.argv = argv, .fds = {pipe.theirs.get(), STDERR_FILENO}}));
  pipe.theirs.Close();
  const std::stop_callback interrupt(stop, [pid] { kill(-pid, SIGTERM); });
  if (const int status = WaitForExit(pid, absl::InfiniteDuration()).value_or(0); status != 0) {
    return absl::InternalError(absl::StrCat(argv[0], " ", DescribeExit(status)));
  }
  return fs::path(absl::StripTrailingAsciiWhitespace(ReadSome(pipe.ours.get())));
}

}  // namespace

std::vector<std::string> HostOptions::AsArguments() const {
  std::vector<std::string> arguments;
  const auto add = [&](std::string_view flag, const absl::AlphaNum& value) {
    arguments.push_back(absl::StrCat(flag, "=", value));
  };
  for (const std::string& python : pythons) add("--python", python);
  if (!provision.empty()) add("--provision", provision);
  if (!build_cache_folder.empty()) add("--build-cache-dir", build_cache_folder);
  if (build_cache_gb) add("--build-cache-gb", *build_cache_gb);
  if (build_timeout_seconds) add("--build-timeout-seconds", *build_timeout_seconds);
  return arguments;
}

absl::StatusOr<Interpreters> HostOptions::NamedInterpreters() const {
  ABSL_ASSIGN_OR_RETURN(const auto paths, ParsePythons(pythons));
  Interpreters interpreters;
  for (const auto& [name, path] : paths) {
    const auto program = FindProgram(path);
    if (!program.ok()) return BadPython(absl::StrCat(name, "=", path), program.status().message());
    interpreters.emplace(name, *program);
  }
  return interpreters;
}

absl::StatusOr<Interpreters> HostOptions::AllInterpreters() const {
  ABSL_ASSIGN_OR_RETURN(Interpreters interpreters, NamedInterpreters());
  const std::string preferred = GetEnv("TANDEM_DEFAULT_PYTHON");
  const auto python = FindProgram(preferred.empty() ? "python3" : preferred);
  if (python.ok()) interpreters.emplace(kDefaultEnvironment, *python);
  if (!interpreters.empty() || !provision.empty()) return interpreters;
  return absl::InvalidArgumentError(
      absl::StrCat(python.status().message(), "; name an interpreter with --python default=PATH"));
}

absl::StatusOr<std::map<std::string, std::string>> ParsePythons(
    const std::vector<std::string>& pythons) {
  std::map<std::string, std::string> paths;
  for (const std::string& python : pythons) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(python, absl::MaxSplits('=', 1));
    if (parts.first.empty() || parts.second.empty()) {
      return BadPython(python, "write it as NAME=PATH");
    }
    ABSL_RETURN_IF_ERROR(CheckText("--python", parts.first));
    if (!paths.insert(parts).second) return BadPython(python, "that name is already taken");
  }
  return paths;
}

fs::path WorkerCacheFolder() {
  std::error_code ignored;
  return fs::absolute(UserFolder("XDG_CACHE_HOME", ".cache") / "worker", ignored);
}

absl::StatusOr<HostOptions> WithPythonFor(const LocalDevice& device, HostOptions host,
                                          const std::function<void(const std::string&)>& notify,
                                          const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto named, ParsePythons(host.pythons));
  if (VendorOf(device) == nullptr || GetEnv(kInstallerVariable).empty() ||
      named.contains(std::string(kDefaultEnvironment))) {
    return host;
  }
  absl::StatusOr<fs::path> python = ActivePythonFor(device, stop);
  if (!python.ok() && !stop.stop_requested()) {
    notify(absl::StrCat("the ", device.device.name(), " needs the pinned PyTorch, as ",
                        python.status().message()));
    python = PinnedPythonFor(device, stop);
  }
  if (stop.stop_requested()) return absl::CancelledError("interrupted");
  if (python.ok()) host.pythons.push_back(absl::StrCat(kDefaultEnvironment, "=", python->string()));
  return host;
}

}  // namespace tandem
