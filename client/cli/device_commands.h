#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddDoctor(CLI::App& app);

}  // namespace tandem
