#pragma once

#include <string>
#include <vector>

#include "tandem/v1/batch.pb.h"

namespace tandem {

// For a batch that this host is about to run. If its jobs will all run on the CPU, removes the
// backends for which an override requires a GPU, unless no other backend is left. Returns their
// names.
std::vector<std::string> LeaveOutGpuBackends(v1::BatchSpec& batch);

}  // namespace tandem
