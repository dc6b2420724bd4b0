// What the git checkout around the working directory knows. Outside one, it knows nothing.

#pragma once

#include <optional>
#include <string>

#include "tandem/v1/batch.pb.h"

namespace tandem {

// The full id, parent and time of a revision such as HEAD~1, and the branch if it is checked out.
std::optional<v1::Commit> FindCommit(const std::string& revision);

}  // namespace tandem
