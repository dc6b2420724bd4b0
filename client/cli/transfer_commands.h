// The commands that bring in other tools' files, and write files for them.

#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddImport(CLI::App& app);
Command AddExport(CLI::App& app);

}  // namespace tandem
