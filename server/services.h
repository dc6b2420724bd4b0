// The gRPC services of a coordinator. What they are made from must outlive them.

#pragma once

#include <memory>

#include "base/rpc.h"
#include "grpcpp/impl/service_type.h"
#include "server/gatekeeper.h"

namespace tandem {

class Backups;
class Coordinator;

std::unique_ptr<grpc::Service> MakeClientService(Coordinator& coordinator, Gatekeeper& gatekeeper);
std::unique_ptr<grpc::Service> MakeSourceService(Coordinator& coordinator, Gatekeeper& gatekeeper);
std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator, Gatekeeper& gatekeeper);
std::unique_ptr<grpc::Service> MakeAdminService(Coordinator& coordinator, TokenBook& tokens,
                                                Backups& backups, Gatekeeper& gatekeeper);

template <typename Response>
grpc::Status Reply(absl::StatusOr<Response> answer, Response* response) {
  if (!answer.ok()) return ToGrpc(answer.status());
  *response = *std::move(answer);
  return grpc::Status::OK;
}

// Answers a unary call with what `answer` returns for the caller, if that has the role.
template <typename Response, typename Answer>
grpc::Status Serve(Gatekeeper& gatekeeper, const grpc::ServerContextBase* context, Role role,
                   Response* response, const Answer& answer) {
  const absl::StatusOr<Caller> caller = gatekeeper.Admit(*context, role);
  return caller.ok() ? Reply<Response>(answer(*caller), response) : ToGrpc(caller.status());
}

}  // namespace tandem
