#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Coordinator;
class Gatekeeper;

std::unique_ptr<grpc::Service> MakeAutomationService(Coordinator& coordinator,
                                                     Gatekeeper& gatekeeper);

}  // namespace tandem
