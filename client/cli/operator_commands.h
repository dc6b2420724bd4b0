// The commands of operators and on-call. Each is defined in commands/.

#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddRerun(CLI::App& app);
Command AddToken(CLI::App& app);
Command AddAudit(CLI::App& app);
Command AddDatabase(CLI::App& app);

}  // namespace tandem
