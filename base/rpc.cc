#include "base/rpc.h"

#include <pwd.h>
#include <unistd.h>

#include <array>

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
  // Callers retry by themselves, and these two are much of the cost of a small call.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // A fixed window, as measuring the best one costs a ping for nearly every call.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 1 << 20);
  return arguments;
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
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  // The text travels as metadata, and too much of that replaces the status with another.
  constexpr size_t kMaxTextBytes = 2000;
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, kMaxTextBytes))};
}

}  // namespace tandem
