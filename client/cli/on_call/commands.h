// The commands of docs/on-call.md, but for rerun. Each is defined in commands/.

#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddFlaky(CLI::App& app);
Command AddUnstable(CLI::App& app);
Command AddIncident(CLI::App& app);
Command AddSchedule(CLI::App& app);
Command AddWebhook(CLI::App& app);

}  // namespace tandem
