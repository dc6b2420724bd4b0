#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"

namespace tandem {

class Coordinator;
class Gatekeeper;

std::unique_ptr<grpc::Service> MakeGateService(Coordinator& coordinator, Gatekeeper& gatekeeper);

}  // namespace tandem
