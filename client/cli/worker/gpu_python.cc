#include "client/cli/worker/gpu_python.h"

#include <unistd.h>

#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"
#include "core/batch/vocabulary.h"
#include "worker/device/gpu_pytorch.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {
namespace {

// The launcher sets it, unless the user has set TANDEM_DEFAULT_PYTHON.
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

absl::StatusOr<HostFlags> WithPythonFor(const LocalDevice& device, HostFlags host,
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
