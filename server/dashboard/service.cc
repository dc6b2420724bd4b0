#include "server/dashboard/service.h"

#include "absl/status/status_macros.h"
#include "core/job/job_id.h"
#include "core/job/reproduction_command.h"
#include "server/dashboard/questions.h"
#include "server/history/history.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/dashboard/summaries.h"
#include "server/store/history/catalogue.h"
#include "server/store/history/revisions.h"
#include "server/store/scheduling/job_views.h"
#include "tandem/v1/dashboard.grpc.pb.h"

namespace tandem {
namespace {

using Context = grpc::ServerContext;

absl::StatusOr<v1::GetReproductionResponse> Reproduction(
    Database& database, const v1::GetReproductionRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(request.job_id()));
  ABSL_ASSIGN_OR_RETURN(const JobKey key, store::FindJob(database, id));
  ABSL_ASSIGN_OR_RETURN(const v1::Job job, store::GetJob(database, key));
  v1::GetReproductionResponse response;
  response.set_command(CommandToReproduce(job, ""));
  return response;
}

class DashboardService final : public v1::DashboardService::Service {
 public:
  DashboardService(Coordinator& coordinator, History& history, Authorizer& authorizer)
      : coordinator_(coordinator), history_(history), authorizer_(authorizer) {}

  grpc::Status GetFacets(Context* context, const v1::GetFacetsRequest* request,
                         v1::GetFacetsResponse* response) override {
    return Look(context, *request, response, store::GetFacets);
  }

  grpc::Status GetOverview(Context* context, const v1::GetOverviewRequest* request,
                           v1::GetOverviewResponse* response) override {
    return Look(context, *request, response, dashboard::GetOverview);
  }

  grpc::Status ListCommits(Context* context, const v1::ListCommitsRequest* request,
                           v1::ListCommitsResponse* response) override {
    return Look(context, *request, response, store::ListCommits);
  }

  grpc::Status ResolveRevision(Context* context, const v1::ResolveRevisionRequest* request,
                               v1::ResolveRevisionResponse* response) override {
    return Look(context, *request, response, store::ResolveRevision);
  }

  grpc::Status ListSeries(Context* context, const v1::ListSeriesRequest* request,
                          v1::ListSeriesResponse* response) override {
    return Look(context, *request, response, store::ListSeries);
  }

  grpc::Status GetPoints(Context* context, const v1::GetPointsRequest* request,
                         v1::GetPointsResponse* response) override {
    return Look(context, *request, response, dashboard::GetPoints);
  }

  grpc::Status ListBatches(Context* context, const v1::ListBatchesRequest* request,
                           v1::ListBatchesResponse* response) override {
    return Look(context, *request, response, store::ListBatches);
  }

  grpc::Status GetCurves(Context* context, const v1::GetCurvesRequest* request,
                         v1::GetCurvesResponse* response) override {
    return Look(context, *request, response, dashboard::GetCurves);
  }

  grpc::Status GetReproduction(Context* context, const v1::GetReproductionRequest* request,
                               v1::GetReproductionResponse* response) override {
    return Look(context, *request, response, Reproduction);
  }

  grpc::Status ListAlerts(Context* context, const v1::ListAlertsRequest* request,
                          v1::ListAlertsResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return Alerts(*request); });
  }

  grpc::Status GetQueue(Context* context, const v1::GetQueueRequest* /*request*/,
                        v1::GetQueueResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response, [&](const Caller&) {
      v1::GetQueueResponse queue = coordinator_.Ask(&dashboard::GetQueue);
      queue.set_embedded(coordinator_.embedded());
      return queue;
    });
  }

 private:
  template <typename Request, typename Response>
  grpc::Status Look(const Context* context, const Request& request, Response* response,
                    absl::StatusOr<Response> (*answer)(Database&, const Request&)) {
    return Serve(authorizer_, context, Role::kReader, response, [&](const Caller&) {
      return ReadFrom(coordinator_, [&](Database& database) { return answer(database, request); });
    });
  }

  absl::StatusOr<v1::ListAlertsResponse> Alerts(const v1::ListAlertsRequest& request) {
    if (request.catch_up()) {
      // It examines the series, and finds no commit to list.
      v1::ListChangesRequest none;
      *none.mutable_series() = request.series();
      none.mutable_commits()->set_since(INT64_MAX);
      ABSL_RETURN_IF_ERROR(history_.ListChanges(none).status());
    }
    return ReadFrom(coordinator_,
                    [&](Database& database) { return store::ListAlerts(database, request); });
  }

  Coordinator& coordinator_;
  History& history_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeDashboardService(Coordinator& coordinator, History& history,
                                                    Authorizer& authorizer) {
  return std::make_unique<DashboardService>(coordinator, history, authorizer);
}

}  // namespace tandem
