// The coordinator's gRPC services, and the code that their implementations share.

#pragma once

#include <memory>

#include "base/rpc.h"
#include "grpcpp/impl/service_type.h"
#include "server/auth/authorizer.h"

namespace tandem {

class Backups;
class Bisector;
class Coordinator;
class History;

// The objects that the services work on. These objects must outlive the services.
struct ServiceParts {
  Coordinator& coordinator;
  TokenStore& tokens;
  Backups& backups;
  History& history;
  Bisector& bisector;
};

using ServiceFactory = std::unique_ptr<grpc::Service>(const ServiceParts&, Authorizer&);

// Each factory is in its feature's service.cc, or in this folder.
ServiceFactory MakeAdminService, MakeAutomationService, MakeBisectionService, MakeClientService,
    MakeDashboardService, MakeGateService, MakeHistoryService, MakeOnCallService, MakeSourceService,
    MakeWorkerService;

// The base of every service. `Generated` is the service's class from the gRPC code generator.
template <typename Generated>
class RpcService : public Generated {
 public:
  RpcService(const ServiceParts& parts, Authorizer& authorizer)
      : parts_(parts), authorizer_(authorizer) {}

 protected:
  Coordinator& coordinator() const { return parts_.coordinator; }
  TokenStore& tokens() const { return parts_.tokens; }
  Backups& backups() const { return parts_.backups; }
  History& history() const { return parts_.history; }
  Bisector& bisector() const { return parts_.bisector; }

  // Returns the caller, if the caller has the role that RpcRoles() lists for `method`.
  absl::StatusOr<Caller> Authorize(const grpc::ServerContextBase& context,
                                   std::string_view method) const {
    return authorizer_.AuthorizeRpc(context, method);
  }

 private:
  const ServiceParts parts_;
  Authorizer& authorizer_;
};

// Moves a successful answer into `response`, and returns the status of the call.
template <typename Response>
grpc::Status Reply(absl::StatusOr<Response> answer, Response* response) {
  if (!answer.ok()) return ToGrpc(answer.status());
  *response = *std::move(answer);
  return grpc::Status::OK;
}

// Defines a unary RPC in an RpcService. The body that follows runs only for an authorized caller.
// The body can use `request`, `caller` and `context`, and returns the response or an error.
#define TANDEM_RPC(Method)                                                                        \
  grpc::Status Method(grpc::ServerContext* context, const v1::Method##Request* request,           \
                      v1::Method##Response* response) override {                                  \
    const absl::StatusOr<Caller> caller = Authorize(*context, #Method);                           \
    if (!caller.ok()) return ToGrpc(caller.status());                                             \
    return Reply(Handle##Method(*request, *caller, *context), response);                          \
  }                                                                                               \
  absl::StatusOr<v1::Method##Response> Handle##Method(                                            \
      [[maybe_unused]] const v1::Method##Request& request, [[maybe_unused]] const Caller& caller, \
      [[maybe_unused]] const grpc::ServerContext& context)

}  // namespace tandem
