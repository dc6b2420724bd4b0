#pragma once

#include <string>

namespace tandem {

// Random lower-case letters and digits, five bits each. It starts with a letter, so that no tool
// takes it for a number.
std::string RandomId(int length);

}  // namespace tandem
