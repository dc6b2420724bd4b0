// The Python environments and the build settings of a host's workers.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"
#include "worker/process/environments.h"

namespace tandem {

// The fields hold the values of --python, --provision and the --build-* flags.
struct HostOptions {
  // Each entry is NAME=PATH.
  std::vector<std::string> pythons;
  // The command that builds a commit, or empty if the workers build no commits.
  std::string provision;
  std::string build_cache_folder;
  std::optional<double> build_cache_gb;
  std::optional<double> build_timeout_seconds;

  // Returns the flags that pass these options on to a worker.
  std::vector<std::string> AsArguments() const;

  // Finds the interpreters that `pythons` names.
  absl::StatusOr<Interpreters> NamedInterpreters() const;
  // Also adds a default interpreter, if `pythons` names no default and a Python can be found.
  absl::StatusOr<Interpreters> AllInterpreters() const;
};

// Splits the values of --python into paths by name, without looking for the paths.
absl::StatusOr<std::map<std::string, std::string>> ParsePythons(
    const std::vector<std::string>& pythons);

std::filesystem::path WorkerCacheFolder();

// Chooses the default Python for a GPU when the checkout's launcher, whose own PyTorch is a CPU
// build, has started this program. The choice is the python3 on PATH if that can use the GPU, and
// otherwise a pinned build. The launcher's script installs that build once, which takes minutes,
// and writes its progress to standard error.
//
// Returns `host` unchanged for the CPU, without the launcher, if the user has named the default
// environment, or if the installation fails. A worker then checks the environment as usual.
absl::StatusOr<HostOptions> WithPythonFor(const LocalDevice& device, HostOptions host,
                                          const std::function<void(const std::string&)>& notify,
                                          const std::stop_token& stop);

}  // namespace tandem
