#include "server/coordinator.h"
#include "server/services.h"
#include "tandem/v1/worker.grpc.pb.h"

namespace tandem {
namespace {

class WorkerService final : public v1::WorkerService::Service {
 public:
  explicit WorkerService(Coordinator& coordinator) : coordinator_(coordinator) {}

  grpc::Status AcquireLease(grpc::ServerContext* context, const v1::AcquireLeaseRequest* request,
                            v1::AcquireLeaseResponse* response) override {
    const auto caller_left = [context] { return context->IsCancelled(); };
    return Reply(coordinator_.AcquireLease(*request, absl::Seconds(5), caller_left), response);
  }

  grpc::Status ReportProgress(grpc::ServerContext* /*context*/,
                              const v1::ReportProgressRequest* request,
                              v1::ReportProgressResponse* response) override {
    return Reply(coordinator_.ReportProgress(*request), response);
  }

  grpc::Status FinishAttempt(grpc::ServerContext* /*context*/,
                             const v1::FinishAttemptRequest* request,
                             v1::FinishAttemptResponse* response) override {
    return Reply(coordinator_.FinishAttempt(*request), response);
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator,
                                                 Gatekeeper& /*gatekeeper*/) {
  return std::make_unique<WorkerService>(coordinator);
}

}  // namespace tandem
