#include "base/rpc.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/process.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"

namespace tandem {
namespace {

std::string UserName() {
  if (std::string named = GetEnv("TANDEM_USER"); !named.empty()) return named;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found == nullptr ? absl::StrCat("uid ", getuid()) : found->pw_name;
}

grpc::ChannelArguments ChannelSettings() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // gRPC would send even loopback traffic to $http_proxy.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // The default back-off grows to two minutes, far longer than a lease.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Streams have no deadline, so only pings notice a coordinator that has frozen.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMilliseconds);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Callers retry by themselves, and retries and channelz are much of the cost of a small call.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Use a fixed window: probing for the best size costs a ping for nearly every call.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1 << 20);
  return arguments;
}

// Returns a remedy for a failure to connect. gRPC tells the causes apart only in its text.
std::string_view AdviceOnConnecting(std::string_view failure) {
  static constexpr auto kAdvice = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"is not in peer certificate", " (call it by a name that its certificate has)"},
      {"certificate has expired", " (it needs a new certificate)"},
      {"certificate verify failed", " (give --tls-ca the authority that signed its certificate)"},
      {"wrong version number", " (it does not use TLS, so leave out --tls and --tls-ca)"},
      {"Socket closed", " (if it uses TLS, give --tls-ca; for mutual TLS, also --tls-cert)"},
  });
  if (!failure.starts_with("failed to connect")) return "";
  for (const auto& [sign, advice] : kAdvice) {
    if (absl::StrContains(failure, sign)) return advice;
  }
  return "";
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Open(const std::string& address,
                                        const Credentials& credentials) {
  ABSL_RETURN_IF_ERROR(CheckAddress(address));
  if (!credentials.token.empty() && !credentials.tls && !credentials.insecure &&
      !IsLoopback(address)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the token would travel to ", address,
                     " unencrypted: give --tls-ca or --tls, or else --insecure"));
  }
  Endpoint endpoint;
  endpoint.channel_ = grpc::CreateCustomChannel(
      address,
      credentials.tls
          ? grpc::SslCredentials({credentials.authority, credentials.key, credentials.certificate})
          : grpc::InsecureChannelCredentials(),
      ChannelSettings());
  endpoint.token_ = credentials.token;
  endpoint.user_ = UserName();
  return endpoint;
}

void Endpoint::Prepare(grpc::ClientContext& context, absl::Duration timeout) const {
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  context.AddMetadata(kUserHeader, user_);
  if (!token_.empty()) context.AddMetadata(kTokenHeader, kTokenPrefix + token_);
}

absl::Status FromGrpc(const grpc::Status& status) {
  const std::string message = status.error_message();
  return {static_cast<absl::StatusCode>(status.error_code()),
          absl::StrCat(message, AdviceOnConnecting(message))};
}

grpc::Status ToGrpc(const absl::Status& status) {
  // The text travels as metadata, and gRPC replaces a status whose metadata is too large.
  constexpr size_t kMaxTextBytes = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxTextBytes))};
}

bool IsFailedHandshake(const absl::Status& status) {
  return !AdviceOnConnecting(status.message()).empty();
}

}  // namespace tandem
