#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "tandem/v1/worker.grpc.pb.h"

namespace tandem {
namespace {

// A call that holds no thread while it waits. It deletes itself.
template <typename Response>
class OpenCall final : public grpc::ServerUnaryReactor {
 public:
  explicit OpenCall(Response* response, absl::AnyInvocable<void()> on_cancel = nullptr)
      : response_(response), on_cancel_(std::move(on_cancel)) {}

  Done<Response> done() {
    return [this](absl::StatusOr<Response> answer) { Finish(Reply(std::move(answer), response_)); };
  }

 private:
  void OnDone() override { delete this; }
  void OnCancel() override {
    if (on_cancel_) on_cancel_();
  }

  Response* response_;
  absl::AnyInvocable<void()> on_cancel_;
};

class WorkerService final : public v1::WorkerService::CallbackService {
 public:
  WorkerService(Coordinator& coordinator, Authorizer& authorizer)
      : coordinator_(coordinator), authorizer_(authorizer) {}

  grpc::ServerUnaryReactor* AcquireLease(grpc::CallbackServerContext* context,
                                         const v1::AcquireLeaseRequest* request,
                                         v1::AcquireLeaseResponse* response) override {
    auto* const call = new OpenCall(response, [this, request] {
      coordinator_.Withdraw(request->worker().id(), request->request_id());
    });
    return Start(context, call, [&](Caller caller) {
      coordinator_.AcquireLease(*request, std::move(caller), absl::Seconds(5), call->done());
    });
  }

  grpc::ServerUnaryReactor* ReportProgress(grpc::CallbackServerContext* context,
                                           const v1::ReportProgressRequest* request,
                                           v1::ReportProgressResponse* response) override {
    auto* const call = new OpenCall(response);
    return Start(context, call, [&](Caller caller) {
      coordinator_.ReportProgress(*request, std::move(caller), call->done());
    });
  }

  grpc::ServerUnaryReactor* FinishAttempt(grpc::CallbackServerContext* context,
                                          const v1::FinishAttemptRequest* request,
                                          v1::FinishAttemptResponse* response) override {
    auto* const call = new OpenCall(response);
    return Start(context, call, [&](Caller caller) {
      coordinator_.FinishAttempt(*request, std::move(caller), call->done());
    });
  }

 private:
  grpc::ServerUnaryReactor* Start(const grpc::CallbackServerContext* context,
                                  grpc::ServerUnaryReactor* call,
                                  absl::FunctionRef<void(Caller)> post) {
    absl::StatusOr<Caller> caller = authorizer_.Authorize(*context, Role::kWorker);
    if (caller.ok()) {
      post(*std::move(caller));
    } else {
      call->Finish(ToGrpc(caller.status()));
    }
    return call;
  }

  Coordinator& coordinator_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeWorkerService(Coordinator& coordinator, Authorizer& authorizer) {
  return std::make_unique<WorkerService>(coordinator, authorizer);
}

}  // namespace tandem
