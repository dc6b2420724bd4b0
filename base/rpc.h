// Connects to a coordinator over gRPC, and holds the settings that both ends share.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/address.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace tandem {

inline constexpr int kMaxMessageBytes = 32 << 20;
inline constexpr int kKeepaliveMilliseconds = 10'000;

inline constexpr const char* kTokenHeader = "authorization";
inline constexpr const char* kTokenPrefix = "Bearer ";
// Carries the name that the caller claims. The name is used only where tokens are not required.
inline constexpr const char* kUserHeader = "tandem-user-bin";

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

// Returns whether a connection failed in the TLS handshake. gRPC reports only the last failure
// among a name's addresses, so a caller that retries should remember a failed handshake: later
// errors may say only that nothing listens at another address.
bool IsFailedHandshake(const absl::Status& status);

// How a client or a worker secures its connection to a coordinator, and identifies itself.
struct Credentials {
  bool tls = false;
  // These three are PEM text. Without `authority`, the system's authorities are trusted.
  std::string authority;
  std::string certificate;
  std::string key;
  std::string token;
  // Lets the token leave this host unencrypted.
  bool insecure = false;
};

// A connection from a client or a worker to a coordinator. Thread-safe.
class Endpoint {
 public:
  // Checks the arguments. The connection itself is made at the first call.
  static absl::StatusOr<Endpoint> Open(const std::string& address, const Credentials& credentials);

  // Makes a unary call, which ends at the timeout or on a request to stop.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request, absl::Duration timeout,
                                const std::stop_token& stop) const {
    grpc::ClientContext context;
    Prepare(context, timeout);
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    Stub stub(channel_);
    Response response;
    ABSL_RETURN_IF_ERROR(FromGrpc((stub.*method)(&context, request, &response)));
    return response;
  }

  // For a stream: make a stub on the channel, and prepare the call's context.
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }
  void Prepare(grpc::ClientContext& context, absl::Duration timeout) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
  std::string token_;
  std::string user_;
};

}  // namespace tandem
