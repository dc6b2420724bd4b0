#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"

namespace tandem {

class Coordinator;
class Authorizer;

std::unique_ptr<grpc::Service> MakeGateService(Coordinator& coordinator, Authorizer& authorizer);

}  // namespace tandem
