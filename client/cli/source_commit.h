#pragma once

#include <string_view>

namespace tandem {

// Returns the commit that this program was built from: "0123456789ab", "0123456789ab-dirty" or
// "unknown". The build generates the definition.
std::string_view SourceCommit();

}  // namespace tandem
