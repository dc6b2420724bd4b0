// Chooses a pinned build of PyTorch for a GPU, for a host that has no suitable build.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"

namespace tandem {

struct PinnedPyTorch {
  // The text after the "+" in the version, such as "cu130".
  std::string variant;
  // To install the build, a new virtual environment's Python runs each step with -m.
  std::vector<std::string> steps;
};

// Fails, saying what to do, if no pinned build suits the GPU and its driver.
absl::StatusOr<PinnedPyTorch> PinnedPyTorchFor(const LocalDevice& gpu);

// Returns advice for when the default environment cannot use the GPU, with an install command if
// that would help. `tried_version` is that environment's PyTorch version, or empty without PyTorch.
std::string HowToGetPyTorchFor(const LocalDevice& gpu, std::string_view tried_version);

}  // namespace tandem
