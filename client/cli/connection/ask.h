#pragma once

#include "absl/status/statusor.h"
#include "base/rpc.h"
#include "client/cli/connection/connection.h"

namespace tandem {

// A unary call of any service, repeated for as long as the connection waits for a coordinator.
template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Ask(Connection& connection,
                             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Response*),
                             const Request& request, absl::Duration timeout = absl::Minutes(1)) {
  absl::StatusOr<Response> response;
  ABSL_RETURN_IF_ERROR(connection.Persist([&] {
    response = connection.endpoint().Call(method, request, std::min(timeout, connection.TimeLeft()),
                                          connection.stop());
    return response.status();
  }));
  return response;
}

}  // namespace tandem
