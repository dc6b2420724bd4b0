#pragma once

#include <string_view>

namespace tandem {

// What this program was built from, such as "0123456789ab", "0123456789ab-dirty" or "unknown".
std::string_view SourceCommit();

}  // namespace tandem
