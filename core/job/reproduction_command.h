#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/job.pb.h"

namespace tandem {

// For a shell. `connection_flags` are quoted already, and may be empty.
std::string CommandToReproduce(const v1::Job& job, std::string_view connection_flags);

}  // namespace tandem
