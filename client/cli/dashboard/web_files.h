#pragma once

#include <span>

#include "base/embedded_file.h"

namespace tandem {

// Returns the dashboard's files, which the build makes from client/web and embeds in the program.
std::span<const EmbeddedFile> WebFiles();

}  // namespace tandem
