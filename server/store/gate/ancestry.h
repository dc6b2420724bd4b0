// Finds where a change left the trunk, from the parents of the stored commits.

#pragma once

#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/batch.pb.h"

namespace tandem::store {

// Returns the commit's known ancestors, starting with its parent.
absl::StatusOr<std::vector<std::string>> StoredAncestors(Database& database,
                                                         const std::string& project,
                                                         const std::string& commit, size_t limit);

// Returns the parent of a commit on the trunk. For any other commit, returns the nearest ancestor
// that is known to be on the trunk, or "" if there is none.
absl::StatusOr<std::string> FindMergeBase(Database& database, const std::string& project,
                                          const v1::Commit& commit);

// Returns whether the commit has a batch or an imported result.
absl::StatusOr<bool> IsMeasured(Database& database, const std::string& project,
                                const std::string& commit);

}  // namespace tandem::store
