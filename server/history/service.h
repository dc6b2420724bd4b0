#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Authorizer;
class History;

std::unique_ptr<grpc::Service> MakeHistoryService(History& history, Authorizer& authorizer);

}  // namespace tandem
