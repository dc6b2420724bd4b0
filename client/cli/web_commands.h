// The commands that show the dashboard.

#pragma once

#include <span>

#include "base/embedded_file.h"
#include "client/cli/command.h"

namespace tandem {

// What the build made of client/web.
std::span<const EmbeddedFile> WebFiles();

Command AddUi(CLI::App& app);
Command AddReport(CLI::App& app);

}  // namespace tandem
