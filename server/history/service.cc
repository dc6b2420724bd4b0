#include "server/history/history.h"
#include "server/rpc/services.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

class HistoryService final : public RpcService<v1::HistoryService::Service> {
 public:
  using RpcService::RpcService;

  TANDEM_RPC(QueryResults) { return history().QueryResults(request); }
  TANDEM_RPC(ListAttempts) { return history().ListAttempts(request); }
  TANDEM_RPC(CompareCommits) { return history().CompareCommits(request); }
  TANDEM_RPC(Summarize) { return history().Summarize(request); }
  TANDEM_RPC(ListChanges) { return history().ListChanges(request); }
  TANDEM_RPC(ListInvalidations) { return history().ListInvalidations(request); }
  TANDEM_RPC(MarkAlert) { return history().MarkAlert(request, caller.name); }
  TANDEM_RPC(SyncCommits) { return history().SyncCommits(request, caller.name); }
  TANDEM_RPC(Invalidate) { return history().Invalidate(request, caller.name); }
  TANDEM_RPC(UndoInvalidation) { return history().UndoInvalidation(request, caller.name); }

  grpc::Status ImportRecords(grpc::ServerContext* context,
                             grpc::ServerReader<v1::ImportRecordsRequest>* stream,
                             v1::ImportRecordsResponse* response) override {
    const auto authorize = [&] { return Authorize(*context, "ImportRecords"); };
    const absl::StatusOr<Caller> caller = authorize();
    if (!caller.ok()) return ToGrpc(caller.status());
    const auto cancelled = [&] { return context->IsCancelled() || !authorize().ok(); };
    const auto read = [&](v1::ImportRecordsRequest& piece) {
      return stream->Read(&piece) && !cancelled();
    };
    return Reply(history().importer().Import({read, cancelled}, caller->name), response);
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHistoryService(const ServiceParts& parts,
                                                  Authorizer& authorizer) {
  return std::make_unique<HistoryService>(parts, authorizer);
}

}  // namespace tandem
