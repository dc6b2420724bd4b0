// Turns imported results into jobs, so that the gate can apply its usual rules to them.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/gate/evidence.h"
#include "server/store/database/sqlite.h"

namespace tandem {

// The runs of each series, oldest first. A series has the same key at every commit.
using ImportedRuns = std::map<std::string, std::vector<v1::Job>>;

// Returns no runs for a commit that the project does not have.
absl::StatusOr<ImportedRuns> FindImportedRuns(Database& database, const std::string& project,
                                              const std::string& commit);

}  // namespace tandem
