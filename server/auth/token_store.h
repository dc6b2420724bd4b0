#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/synchronization/mutex.h"
#include "server/auth/roles.h"
#include "server/store/database/database_access.h"
#include "tandem/v1/admin.pb.h"

namespace tandem {

// The stored tokens, with a copy in memory so that checking one costs no query. The methods named
// like RPCs are specified in proto/. Thread-safe.
class TokenStore {
 public:
  explicit TokenStore(DatabaseAccess& database) : database_(database) {}

  absl::Status Load();

  // Empty if the secret is unknown or revoked.
  std::optional<Caller> Find(std::string_view secret) const;

  absl::StatusOr<v1::CreateTokenResponse> CreateToken(v1::CreateTokenRequest request,
                                                      std::string_view actor);
  absl::StatusOr<v1::RevokeTokenResponse> RevokeToken(const v1::RevokeTokenRequest& request,
                                                      std::string_view actor);
  v1::ListTokensResponse ListTokens() const;

 private:
  using Tokens = std::map<std::string, v1::Token>;

  // Writes, and then takes over what is stored.
  absl::StatusOr<Tokens> Change(DatabaseAccess::Body body);

  DatabaseAccess& database_;
  // Held through a change, so that an older copy never replaces a newer one.
  absl::Mutex changing_ ABSL_ACQUIRED_BEFORE(mutex_);
  mutable absl::Mutex mutex_;
  Tokens by_hash_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tandem
