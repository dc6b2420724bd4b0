// Lets one batch file run on hosts with and without a GPU.

#pragma once

#include <string>
#include <vector>

#include "tandem/v1/batch.pb.h"

namespace tandem {

// Removes the backends for which an override requires a GPU, if this host will run every job on the
// CPU and some other backend remains. Returns the names of the removed backends.
std::vector<std::string> LeaveOutGpuBackends(v1::BatchSpec& batch);

}  // namespace tandem
