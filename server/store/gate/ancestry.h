// Where a change left the trunk, as far as stored commits tell.

#pragma once

#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/batch.pb.h"

namespace tandem::store {

// Its parent, that one's parent and so on, for as long as they are known.
absl::StatusOr<std::vector<std::string>> StoredAncestors(Database& database,
                                                         const std::string& project,
                                                         const std::string& commit, size_t limit);

// For a commit of a branch, its parent. For a proposed one, the nearest ancestor that is known to
// be no part of the proposal. Empty if there is none.
absl::StatusOr<std::string> FindMergeBase(Database& database, const std::string& project,
                                          const v1::Commit& commit);

// Whether the commit has a batch or an imported result.
absl::StatusOr<bool> IsMeasured(Database& database, const std::string& project,
                                const std::string& commit);

}  // namespace tandem::store
