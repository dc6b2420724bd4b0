// The gRPC fronts of a coordinator, which must outlive them.

#pragma once

#include <memory>

#include "base/rpc.h"
#include "grpcpp/impl/service_type.h"
#include "server/coordinator.h"

namespace tandem {

std::unique_ptr<grpc::Service> MakeClientService(Coordinator& coordinator);
std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator);

template <typename Response>
grpc::Status Reply(absl::StatusOr<Response> answer, Response* response) {
  if (!answer.ok()) return ToGrpc(answer.status());
  *response = *std::move(answer);
  return grpc::Status::OK;
}

}  // namespace tandem
