#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddGate(CLI::App& app);

}  // namespace tandem
