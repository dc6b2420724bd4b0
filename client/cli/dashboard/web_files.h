#pragma once

#include <span>

#include "base/embedded_file.h"

namespace tandem {

// What the build made of client/web.
std::span<const EmbeddedFile> WebFiles();

}  // namespace tandem
