#include "client/cli/batch/gpu_backends.h"

#include <algorithm>

#include "core/batch/device_names.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "worker/device/gpus.h"

namespace tandem {
namespace {

// Says whether the override requires a GPU for every job of the backends that it matches.
bool RequiresGpuForBackends(const v1::Override& override) {
  v1::Override::Match rest = override.match();
  rest.clear_backend();
  return override.requires_().device() == kAnyGpu && !override.match().backend().empty() &&
         rest.ByteSizeLong() == 0;
}

bool RunsOnCpuAlone(const v1::BatchSpec& batch) {
  if (batch.devices().empty()) return DiscoverGpus().empty();
  return batch.devices_size() == 1 && batch.devices(0) == kCpu;
}

}  // namespace

std::vector<std::string> LeaveOutGpuBackends(v1::BatchSpec& batch) {
  v1::BatchSpec rest = batch;
  rest.clear_overrides();
  rest.clear_backends();
  std::vector<std::string> globs;
  for (const v1::Override& override : batch.overrides()) {
    if (RequiresGpuForBackends(override)) {
      globs.push_back(override.match().backend());
    } else {
      *rest.add_overrides() = override;
    }
  }
  std::vector<std::string> left_out;
  for (const v1::Backend& backend : batch.backends()) {
    const auto matches = [&](const std::string& glob) { return GlobMatches(glob, backend.name()); };
    if (std::ranges::any_of(globs, matches)) {
      left_out.push_back(backend.name());
    } else {
      *rest.add_backends() = backend;
    }
  }
  if (left_out.empty() || rest.backends().empty() || !RunsOnCpuAlone(batch)) return {};
  batch = std::move(rest);
  return left_out;
}

}  // namespace tandem
