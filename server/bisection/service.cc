#include "server/bisection/service.h"

#include "server/bisection/bisector.h"
#include "server/rpc/services.h"
#include "tandem/v1/bisect.grpc.pb.h"

namespace tandem {
namespace {

class BisectionService final : public v1::BisectionService::Service {
 public:
  BisectionService(Bisector& bisector, Authorizer& authorizer)
      : bisector_(bisector), authorizer_(authorizer) {}

  grpc::Status StartBisection(grpc::ServerContext* context,
                              const v1::StartBisectionRequest* request,
                              v1::StartBisectionResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return bisector_.StartBisection(*request, caller); });
  }

  grpc::Status GetBisection(grpc::ServerContext* context, const v1::GetBisectionRequest* request,
                            v1::GetBisectionResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return bisector_.GetBisection(*request); });
  }

  grpc::Status ListBisections(grpc::ServerContext* context,
                              const v1::ListBisectionsRequest* request,
                              v1::ListBisectionsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return bisector_.ListBisections(*request); });
  }

  grpc::Status CancelBisection(grpc::ServerContext* context,
                               const v1::CancelBisectionRequest* request,
                               v1::CancelBisectionResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return bisector_.CancelBisection(*request, caller); });
  }

 private:
  Bisector& bisector_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBisectionService(Bisector& bisector, Authorizer& authorizer) {
  return std::make_unique<BisectionService>(bisector, authorizer);
}

}  // namespace tandem
