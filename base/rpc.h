// What both ends of tandem's gRPC connections agree on.

#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/time/clock.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"

namespace tandem {

inline constexpr int kMaxMessageBytes = 32 << 20;
inline constexpr int kKeepaliveMilliseconds = 10'000;

// `address` is HOST:PORT or unix:PATH.
absl::Status CheckAddress(const std::string& address);
std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address);

absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);

// A unary call, which ends at the timeout or on a request to stop.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(
    Stub& stub, grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
    const Request& request, absl::Duration timeout, const std::stop_token& stop) {
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
  Response response;
  ABSL_RETURN_IF_ERROR(FromGrpc((stub.*method)(&context, request, &response)));
  return response;
}

}  // namespace tandem
