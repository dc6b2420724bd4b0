// The one definition of "the same worker".

#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns "HOST/DEVICE_ID" for a GPU's worker, and "HOST/NAME/CORES" for a CPU's, since the CPU
// workers of a host share a default name. Holds and reruns store this key. Worker.id would not do:
// a worker gets a new id when it restarts without its state folder, as in a new pod or Slurm job.
inline std::string WorkerKey(const v1::Worker& worker) {
  const v1::Device& device = worker.device();
  const std::string& name = worker.name().empty() ? worker.id() : worker.name();
  const bool is_gpu = device.kind() != kCpu && !device.id().empty();
  // A CPU's id is its list of cores.
  return absl::StrCat(worker.host(), "/", is_gpu ? "" : name + "/", device.id());
}

}  // namespace tandem
