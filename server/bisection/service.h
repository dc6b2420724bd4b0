#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Bisector;
class Authorizer;

std::unique_ptr<grpc::Service> MakeBisectionService(Bisector& bisector, Authorizer& authorizer);

}  // namespace tandem
