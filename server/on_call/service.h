#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class DatabaseAccess;
class Gatekeeper;

std::unique_ptr<grpc::Service> MakeOnCallService(DatabaseAccess& database, Gatekeeper& gatekeeper);

}  // namespace tandem
