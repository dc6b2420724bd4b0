#include "server/on_call/service.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/on_call/notices.h"
#include "server/rpc/services.h"
#include "server/store/database/database_access.h"
#include "server/store/on_call/flakes.h"
#include "server/store/on_call/verdicts.h"
#include "tandem/v1/on_call.grpc.pb.h"

namespace tandem {
namespace {

using Context = grpc::ServerContext;

absl::StatusOr<v1::ListFlakySeriesResponse> Ranking(Database& database,
                                                    const v1::ListFlakySeriesRequest& request) {
  ABSL_ASSIGN_OR_RETURN(store::Flakes flakes, store::FindFlakes(database, request));
  return std::move(flakes.ranking);
}

class OnCallService final : public v1::OnCallService::Service {
 public:
  OnCallService(DatabaseAccess& database, Authorizer& authorizer)
      : database_(database), authorizer_(authorizer) {}

  grpc::Status ListFlakySeries(Context* context, const v1::ListFlakySeriesRequest* request,
                               v1::ListFlakySeriesResponse* response) override {
    return Look(context, response, [&](Database& database) { return Ranking(database, *request); });
  }

  grpc::Status GetVerdicts(Context* context, const v1::GetVerdictsRequest* request,
                           v1::GetVerdictsResponse* response) override {
    return Look(context, response,
                [&](Database& database) { return store::GetVerdicts(database, *request); });
  }

  grpc::Status ListUnstableMarks(Context* context, const v1::ListUnstableMarksRequest* request,
                                 v1::ListUnstableMarksResponse* response) override {
    return Look(context, response, [&](Database& database) {
      return notices::Answer(database, *request, absl::Now());
    });
  }

  grpc::Status AddUnstableMark(Context* context, const v1::AddUnstableMarkRequest* request,
                               v1::AddUnstableMarkResponse* response) override {
    return Change(context, *request, response);
  }

  grpc::Status RemoveUnstableMark(Context* context, const v1::RemoveUnstableMarkRequest* request,
                                  v1::RemoveUnstableMarkResponse* response) override {
    return Change(context, *request, response);
  }

  grpc::Status ListIncidents(Context* context, const v1::ListIncidentsRequest* request,
                             v1::ListIncidentsResponse* response) override {
    return Look(context, response,
                [&](Database& database) { return notices::Answer(database, *request); });
  }

  grpc::Status OpenIncident(Context* context, const v1::OpenIncidentRequest* request,
                            v1::OpenIncidentResponse* response) override {
    return Change(context, *request, response);
  }

  grpc::Status CloseIncident(Context* context, const v1::CloseIncidentRequest* request,
                             v1::CloseIncidentResponse* response) override {
    return Change(context, *request, response);
  }

 private:
  template <typename Response, typename Read>
  grpc::Status Look(const Context* context, Response* response, const Read& read) {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return ReadFrom(database_, read); });
  }

  template <typename Request, typename Response>
  grpc::Status Change(const Context* context, const Request& request, Response* response) {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return WriteTo(database_, [&](Database& database) {
        return notices::Apply(database, request, caller.name, absl::Now());
      });
    });
  }

  DatabaseAccess& database_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeOnCallService(DatabaseAccess& database, Authorizer& authorizer) {
  return std::make_unique<OnCallService>(database, authorizer);
}

}  // namespace tandem
