#pragma once

#include <string_view>

namespace tandem {

std::string_view Version();

}  // namespace tandem
