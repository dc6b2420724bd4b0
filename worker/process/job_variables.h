// Decides which of the worker's environment variables its jobs see. Each function returns the
// changes that remove the other variables.

#pragma once

#include <string>
#include <vector>

#include "base/process.h"

namespace tandem {

// Removes only tandem's credentials. This is for the user's own code.
EnvChanges WithoutOurCredentials();

// Keeps what PyTorch, its compilers and model hubs need, and the globs in `passed`. This is for
// anybody's code. tandem's own credentials are always removed.
EnvChanges OnlyAllowedVariables(const std::vector<std::string>& passed);
// Like OnlyAllowedVariables, but also keeps the settings of package managers and build systems.
EnvChanges OnlyVariablesAllowedInBuilds(const std::vector<std::string>& passed);

}  // namespace tandem
