#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Coordinator;
class Authorizer;

std::unique_ptr<grpc::Service> MakeAutomationService(Coordinator& coordinator,
                                                     Authorizer& authorizer);

}  // namespace tandem
