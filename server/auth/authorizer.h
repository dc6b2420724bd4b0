#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/auth/caller.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace tandem {

class TokenStore;

// Decides who a caller is and whether it may make a call. Thread-safe.
class Authorizer {
 public:
  // Without tokens, everybody is an admin and is who they say.
  explicit Authorizer(const TokenStore* tokens) : tokens_(tokens) {}

  // UNAUTHENTICATED or PERMISSION_DENIED. A long stream asks again, to notice a revocation.
  absl::StatusOr<Caller> Authorize(const grpc::ServerContextBase& context, Role needed);
  // The same, from the value of an Authorization header.
  absl::StatusOr<Caller> Authorize(std::string_view authorization, Role needed);

  uint64_t refusals() const { return refusals_; }

 private:
  absl::StatusOr<Caller> Identify(std::string_view authorization, Role needed) const;

  const TokenStore* tokens_;
  std::atomic<uint64_t> refusals_ = 0;
};

}  // namespace tandem
