#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"

namespace tandem {

class Coordinator;
class Gatekeeper;
class History;

// What it is made from must outlive it.
std::unique_ptr<grpc::Service> MakeDashboardService(Coordinator& coordinator, History& history,
                                                    Gatekeeper& gatekeeper);

}  // namespace tandem
