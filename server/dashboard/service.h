#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"

namespace tandem {

class Coordinator;
class Authorizer;
class History;

// What it is made from must outlive it.
std::unique_ptr<grpc::Service> MakeDashboardService(Coordinator& coordinator, History& history,
                                                    Authorizer& authorizer);

}  // namespace tandem
