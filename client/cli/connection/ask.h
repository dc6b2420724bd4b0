#pragma once

#include "absl/status/statusor.h"
#include "base/rpc.h"
#include "client/cli/connection/connection.h"

namespace tandem {

// Makes a unary call of any service, and retries it while the coordinator is unreachable.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Ask(Connection& connection,
                             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Response*),
                             const Request& request, absl::Duration timeout = absl::Minutes(1)) {
  absl::StatusOr<Response> response;
  ABSL_RETURN_IF_ERROR(connection.Retry([&] {
    response = connection.endpoint().Call(method, request, std::min(timeout, connection.TimeLeft()),
                                          connection.stop());
    return response.status();
  }));
  return response;
}

}  // namespace tandem
