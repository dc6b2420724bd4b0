// Stores tokens under the hashes of their secrets.

#pragma once

#include <map>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/admin.pb.h"

namespace tandem::store {

// Stores a token. Returns false if the hash is stored already, even as a revoked token.
absl::StatusOr<bool> InsertToken(Database& database, const v1::CreateTokenRequest& request);
absl::Status RevokeToken(Database& database, const std::string& hash);
absl::StatusOr<std::map<std::string, v1::Token>> TokensByHash(Database& database);

}  // namespace tandem::store
