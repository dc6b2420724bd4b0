#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns the shell command that runs the job again. `connection_flags` must be quoted already.
std::string CommandToReproduce(const v1::Job& job, std::string_view connection_flags);

}  // namespace tandem
