// Which of the worker's environment variables its jobs see. Each function gives the changes that
// remove the others.

#pragma once

#include <string>
#include <vector>

#include "base/process.h"

namespace tandem {

// For code that is the user's own.
EnvChanges WithoutOurCredentials();

// For anybody's code: what PyTorch, its compilers and model hubs need, and what `passed` names.
// A name may be a glob. tandem's own credentials never pass.
EnvChanges OnlyAllowedVariables(const std::vector<std::string>& passed);
// The same, but sparing the settings of package managers and build systems too.
EnvChanges OnlyVariablesAllowedInBuilds(const std::vector<std::string>& passed);

}  // namespace tandem
