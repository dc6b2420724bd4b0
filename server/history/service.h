#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class Gatekeeper;
class History;

std::unique_ptr<grpc::Service> MakeHistoryService(History& history, Gatekeeper& gatekeeper);

}  // namespace tandem
