#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Bisector;
class Gatekeeper;

std::unique_ptr<grpc::Service> MakeBisectionService(Bisector& bisector, Gatekeeper& gatekeeper);

}  // namespace tandem
