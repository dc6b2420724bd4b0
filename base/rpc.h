// What both ends of tandem's gRPC connections agree on.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "base/address.h"
#include "base/credentials.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace tandem {

inline constexpr int kMaxMessageBytes = 32 << 20;
inline constexpr int kKeepaliveMilliseconds = 10'000;

inline constexpr const char* kTokenHeader = "authorization";
inline constexpr const char* kTokenPrefix = "Bearer ";
// Who the caller says that it is. It counts only where tokens are not required.
inline constexpr const char* kUserHeader = "tandem-user-bin";

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

// Of a name's several addresses, gRPC reports whichever failed last. A caller that tries again
// should keep such a failure in view, as the others may only say that nothing listens there.
bool IsFailedHandshake(const absl::Status& status);

// A coordinator, as a client or a worker calls it. Thread-safe.
class Endpoint {
 public:
  // Connects only when first called.
  static absl::StatusOr<Endpoint> Open(const std::string& address, const Credentials& credentials);

  // A unary call, which ends at the timeout or on a request to stop.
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
