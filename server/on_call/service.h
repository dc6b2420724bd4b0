#pragma once

#include <memory>

namespace grpc {
class Service;
}  // namespace grpc

namespace tandem {

class DatabaseAccess;
class Authorizer;

std::unique_ptr<grpc::Service> MakeOnCallService(DatabaseAccess& database, Authorizer& authorizer);

}  // namespace tandem
