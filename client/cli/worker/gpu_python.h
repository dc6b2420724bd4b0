// Chooses the default Python for a GPU when the checkout's launcher has started this program. The
// launcher's own PyTorch is a CPU build.

#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/worker/host_flags.h"
#include "worker/device/local_device.h"

namespace tandem {

// Returns `host` with a default environment for the device: the python3 on PATH if its PyTorch can
// use the GPU, or else a pinned build, which the launcher's script installs once. That takes
// minutes, and the script writes its progress to our standard error.
//
// Returns `host` as it is for the CPU, without the launcher, if the user has chosen the default
// environment, or if the installation fails. A worker then checks that environment as usual.
absl::StatusOr<HostFlags> WithPythonFor(const LocalDevice& device, HostFlags host,
                                        const std::function<void(const std::string&)>& notify,
                                        const std::stop_token& stop);

}  // namespace tandem
