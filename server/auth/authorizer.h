// Decides who a caller is, and whether the caller may make a call.

#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/auth/roles.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace tandem {

class TokenStore;

// Thread-safe.
class Authorizer {
 public:
  // If `tokens` is null, every caller is an admin, under the name that the caller claims.
  explicit Authorizer(const TokenStore* tokens) : tokens_(tokens) {}

  // Returns the caller of an RPC, if the caller has the role that RpcRoles() lists for `method`.
  // A stream calls this for each message, so that revoking the token ends the stream.
  absl::StatusOr<Caller> AuthorizeRpc(const grpc::ServerContextBase& context,
                                      std::string_view method);
  // Returns the caller that an Authorization header names, or UNAUTHENTICATED or PERMISSION_DENIED.
  absl::StatusOr<Caller> Authorize(std::string_view authorization, Role needed);

  uint64_t refusals() const { return refusals_; }

 private:
  absl::StatusOr<Caller> Identify(std::string_view authorization, Role needed) const;

  const TokenStore* tokens_;
  std::atomic<uint64_t> refusals_ = 0;
};

}  // namespace tandem
