// The commands that search for a commit. Each is defined in commands/.

#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddBisect(CLI::App& app);
Command AddBisections(CLI::App& app);

}  // namespace tandem
