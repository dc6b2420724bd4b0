// Tokens, by the hashes of their secrets.

#pragma once

#include <map>
#include <string>

#include "server/store/database/sqlite.h"
#include "tandem/v1/admin.pb.h"

namespace tandem::store {

// False if the hash is known already, revoked or not.
absl::StatusOr<bool> InsertToken(Database& database, const v1::CreateTokenRequest& request);
absl::Status RevokeToken(Database& database, const std::string& hash);
absl::StatusOr<std::map<std::string, v1::Token>> TokensByHash(Database& database);

}  // namespace tandem::store
