// The pinned builds of PyTorch for GPUs, for a host that has none of its own.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/device/local_device.h"

namespace tandem {

struct PinnedPyTorch {
  // What follows the "+" in its version, such as "cu130".
  std::string variant;
  // To install it, a new virtual environment's Python runs each of these with -m.
  std::vector<std::string> steps;
};

// Fails, saying what to do, if no pinned build suits the GPU and its driver.
absl::StatusOr<PinnedPyTorch> PinnedPyTorchFor(const LocalDevice& gpu);

// What to do when the default environment cannot use the GPU. If installing would help, it ends in
// the command for that. `tried_version` is that environment's PyTorch, or empty if it has none.
std::string HowToGetPyTorchFor(const LocalDevice& gpu, std::string_view tried_version);

}  // namespace tandem
