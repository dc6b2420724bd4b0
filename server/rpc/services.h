// The gRPC services of a coordinator. What they are made from must outlive them.

#pragma once

#include <memory>

#include "base/rpc.h"
#include "grpcpp/impl/service_type.h"
#include "server/auth/authorizer.h"

namespace tandem {

class Backups;
class Coordinator;

std::unique_ptr<grpc::Service> MakeClientService(Coordinator& coordinator, Authorizer& authorizer);
std::unique_ptr<grpc::Service> MakeSourceService(Coordinator& coordinator, Authorizer& authorizer);
std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator, Authorizer& authorizer);
std::unique_ptr<grpc::Service> MakeAdminService(Coordinator& coordinator, TokenStore& tokens,
                                                Backups& backups, Authorizer& authorizer);

template <typename Response>
grpc::Status Reply(absl::StatusOr<Response> answer, Response* response) {
  if (!answer.ok()) return ToGrpc(answer.status());
  *response = *std::move(answer);
  return grpc::Status::OK;
}

// Answers a unary call with what `answer` returns for the caller, if that has the role.
template <typename Response, typename Answer>
grpc::Status Serve(Authorizer& authorizer, const grpc::ServerContextBase* context, Role role,
                   Response* response, const Answer& answer) {
  const absl::StatusOr<Caller> caller = authorizer.Authorize(*context, role);
  return caller.ok() ? Reply<Response>(answer(*caller), response) : ToGrpc(caller.status());
}

}  // namespace tandem
