// The commands that question stored results, beside `history` itself.

#pragma once

#include "client/cli/command.h"

namespace tandem {

Command AddShow(CLI::App& app);
Command AddCompare(CLI::App& app);
Command AddSummary(CLI::App& app);
Command AddChanges(CLI::App& app);
Command AddCommits(CLI::App& app);
Command AddInvalidate(CLI::App& app);

}  // namespace tandem
