#include "server/history/service.h"

#include "server/history/history.h"
#include "server/rpc/services.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

class HistoryService final : public v1::HistoryService::Service {
 public:
  HistoryService(History& history, Authorizer& authorizer)
      : history_(history), authorizer_(authorizer) {}

  grpc::Status QueryResults(grpc::ServerContext* context, const v1::QueryResultsRequest* request,
                            v1::QueryResultsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.QueryResults(*request); });
  }

  grpc::Status ListAttempts(grpc::ServerContext* context, const v1::ListAttemptsRequest* request,
                            v1::ListAttemptsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.ListAttempts(*request); });
  }

  grpc::Status CompareCommits(grpc::ServerContext* context,
                              const v1::CompareCommitsRequest* request,
                              v1::CompareCommitsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.CompareCommits(*request); });
  }

  grpc::Status Summarize(grpc::ServerContext* context, const v1::SummarizeRequest* request,
                         v1::SummarizeResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.Summarize(*request); });
  }

  grpc::Status ListChanges(grpc::ServerContext* context, const v1::ListChangesRequest* request,
                           v1::ListChangesResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.ListChanges(*request); });
  }

  grpc::Status ListInvalidations(grpc::ServerContext* context,
                                 const v1::ListInvalidationsRequest* request,
                                 v1::ListInvalidationsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return history_.ListInvalidations(*request); });
  }

  grpc::Status MarkAlert(grpc::ServerContext* context, const v1::MarkAlertRequest* request,
                         v1::MarkAlertResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return history_.MarkAlert(*request, caller.name); });
  }

  grpc::Status SyncCommits(grpc::ServerContext* context, const v1::SyncCommitsRequest* request,
                           v1::SyncCommitsResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return history_.SyncCommits(*request, caller.name); });
  }

  grpc::Status Invalidate(grpc::ServerContext* context, const v1::InvalidateRequest* request,
                          v1::InvalidateResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response,
                 [&](const Caller& caller) { return history_.Invalidate(*request, caller.name); });
  }

  grpc::Status UndoInvalidation(grpc::ServerContext* context,
                                const v1::UndoInvalidationRequest* request,
                                v1::UndoInvalidationResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response, [&](const Caller& caller) {
      return history_.UndoInvalidation(*request, caller.name);
    });
  }

  grpc::Status ImportRecords(grpc::ServerContext* context,
                             grpc::ServerReader<v1::ImportRecordsRequest>* stream,
                             v1::ImportRecordsResponse* response) override {
    const auto cancelled = [&] {
      return context->IsCancelled() || !authorizer_.Authorize(*context, Role::kSubmitter).ok();
    };
    const auto read = [&](v1::ImportRecordsRequest& piece) {
      return stream->Read(&piece) && !cancelled();
    };
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return history_.importer().Import({read, cancelled}, caller.name);
    });
  }

 private:
  History& history_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHistoryService(History& history, Authorizer& authorizer) {
  return std::make_unique<HistoryService>(history, authorizer);
}

}  // namespace tandem
