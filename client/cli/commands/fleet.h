#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddFleet(CLI::App& app);

}  // namespace tandem
