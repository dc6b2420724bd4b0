// Resolves a branch name or a commit prefix to a commit that has results.

#pragma once

#include "server/store/database/sqlite.h"
#include "tandem/v1/dashboard.pb.h"

namespace tandem::store {

absl::StatusOr<v1::ResolveRevisionResponse> ResolveRevision(
    Database& database, const v1::ResolveRevisionRequest& request);

}  // namespace tandem::store
