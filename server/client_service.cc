#include "base/version.h"
#include "server/coordinator.h"
#include "server/services.h"
#include "tandem/v1/client.grpc.pb.h"

namespace tandem {
namespace {

class ClientService final : public v1::ClientService::Service {
 public:
  explicit ClientService(Coordinator& coordinator) : coordinator_(coordinator) {}

  grpc::Status GetServerInfo(grpc::ServerContext* /*context*/,
                             const v1::GetServerInfoRequest* /*request*/,
                             v1::GetServerInfoResponse* response) override {
    response->set_version(Version());
    response->set_embedded(coordinator_.options().embedded);
    return grpc::Status::OK;
  }

  grpc::Status SubmitBatch(grpc::ServerContext* /*context*/, const v1::SubmitBatchRequest* request,
                           v1::SubmitBatchResponse* response) override {
    return Reply(coordinator_.SubmitBatch(*request), response);
  }

  grpc::Status WatchBatch(grpc::ServerContext* /*context*/, const v1::WatchBatchRequest* request,
                          grpc::ServerWriter<v1::WatchBatchResponse>* stream) override {
    const auto watch = coordinator_.WatchBatch(request->batch_id());
    if (!watch.ok()) return ToGrpc(watch.status());
    while (true) {
      const auto response = (*watch)->Next(absl::Seconds(1));
      if (!response.ok()) return ToGrpc(response.status());
      if (!stream->Write(*response)) return grpc::Status::CANCELLED;
      if (request->follow() ? (*watch)->finished() : response->complete()) return grpc::Status::OK;
    }
  }

  grpc::Status CancelBatch(grpc::ServerContext* /*context*/, const v1::CancelBatchRequest* request,
                           v1::CancelBatchResponse* response) override {
    return Reply(coordinator_.CancelBatch(*request), response);
  }

  grpc::Status SkipUnrunnableJobs(grpc::ServerContext* /*context*/,
                                  const v1::SkipUnrunnableJobsRequest* request,
                                  v1::SkipUnrunnableJobsResponse* response) override {
    return Reply(coordinator_.SkipUnrunnableJobs(*request), response);
  }

  grpc::Status ReadLog(grpc::ServerContext* /*context*/, const v1::ReadLogRequest* request,
                       v1::ReadLogResponse* response) override {
    return Reply(coordinator_.ReadLog(*request), response);
  }

  grpc::Status GetSamples(grpc::ServerContext* /*context*/, const v1::GetSamplesRequest* request,
                          v1::GetSamplesResponse* response) override {
    return Reply(coordinator_.GetSamples(*request), response);
  }

  grpc::Status GetJob(grpc::ServerContext* /*context*/, const v1::GetJobRequest* request,
                      v1::GetJobResponse* response) override {
    return Reply(coordinator_.GetJob(*request), response);
  }

  grpc::Status GetArtifacts(grpc::ServerContext* /*context*/,
                            const v1::GetArtifactsRequest* request,
                            v1::GetArtifactsResponse* response) override {
    return Reply(coordinator_.GetArtifacts(*request), response);
  }

  grpc::Status ListResults(grpc::ServerContext* /*context*/, const v1::ListResultsRequest* request,
                           v1::ListResultsResponse* response) override {
    return Reply(coordinator_.ListResults(*request), response);
  }

  grpc::Status ListWorkers(grpc::ServerContext* /*context*/,
                           const v1::ListWorkersRequest* /*request*/,
                           v1::ListWorkersResponse* response) override {
    return Reply(coordinator_.ListWorkers(), response);
  }

 private:
  Coordinator& coordinator_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeClientService(Coordinator& coordinator,
                                                 Gatekeeper& /*gatekeeper*/) {
  return std::make_unique<ClientService>(coordinator);
}

}  // namespace tandem
