#include "server/auth/authorizer.h"

#include "absl/log/log.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/log_field.h"
#include "base/rpc.h"
#include "core/text/text.h"
#include "grpcpp/server_context.h"
#include "server/auth/token_store.h"

namespace tandem {
namespace {

std::string_view Header(const grpc::ServerContextBase& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

}  // namespace

absl::StatusOr<Caller> Authorizer::AuthorizeRpc(const grpc::ServerContextBase& context,
                                                std::string_view method) {
  constexpr size_t kMaxUserBytes = 64;
  const auto entry = RpcRoles().find(method);
  if (entry == RpcRoles().end()) {
    return absl::PermissionDeniedError(absl::StrCat("no role may call ", method));
  }
  if (tokens_ != nullptr) return Authorize(Header(context, kTokenHeader), entry->second);
  const std::string user = ToValidUtf8(Header(context, kUserHeader).substr(0, kMaxUserBytes));
  return Caller{.name = user.empty() ? "anonymous" : user};
}

absl::StatusOr<Caller> Authorizer::Authorize(std::string_view authorization, Role needed) {
  if (tokens_ == nullptr) return Caller{.name = "anonymous"};
  absl::StatusOr<Caller> caller = Identify(authorization, needed);
  if (!caller.ok()) {
    ++refusals_;
    LOG_EVERY_N_SEC(WARNING, 10) << "call refused" << Field("cause", caller.status().message());
  }
  return caller;
}

absl::StatusOr<Caller> Authorizer::Identify(std::string_view authorization, Role needed) const {
  const std::string_view prefix = kTokenPrefix;
  if (!absl::StartsWithIgnoreCase(authorization, prefix)) {
    return absl::UnauthenticatedError(
        "this coordinator needs a token: give --token-file or set TANDEM_TOKEN");
  }
  std::optional<Caller> caller = tokens_->Find(authorization.substr(prefix.size()));
  if (!caller) return absl::UnauthenticatedError("the token is unknown or has been revoked");
  if (Grants(caller->role, needed)) return *std::move(caller);
  return absl::PermissionDeniedError(absl::StrCat("this call needs the role ", Word(needed),
                                                  ", and the token '", caller->name,
                                                  "' has the role ", Word(caller->role)));
}

}  // namespace tandem
