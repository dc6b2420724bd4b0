#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "core/batch/device_names.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "server/admin/backups.h"
#include "server/auth/token_store.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/admin/audit.h"
#include "server/store/database/maintenance.h"
#include "tandem/v1/admin.grpc.pb.h"

namespace tandem {
namespace {

using Context = grpc::ServerContext;

absl::StatusOr<v1::GetDemandResponse> Demand(Coordinator& coordinator,
                                             const v1::GetDemandRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const std::string word, ParseDevice(request.device()));
  v1::Device device;
  device.set_kind(KindOfDevice(word));
  device.set_model(SpellModel(word));
  const auto has = [&](const std::string* environment) {
    if (environment == nullptr) return true;
    return request.environments().empty()
               ? *environment == kDefaultEnvironment
               : absl::c_linear_search(request.environments(), *environment);
  };
  return coordinator.Ask([&](const Scheduler& scheduler) {
    v1::GetDemandResponse demand;
    for (const JobQueue::Backlog& backlog : scheduler.queue().Backlogs()) {
      const Needs& needs = backlog.lane.needs;
      if (DeviceMatches(needs.device, device) &&
          absl::c_all_of(EnvironmentsNeeded(needs, request.builds_commits()), has) &&
          (request.builds_commits() || !needs.RequiresBuilding())) {
        demand.set_queued_jobs(demand.queued_jobs() + backlog.work.jobs);
      }
    }
    return demand;
  });
}

class AdminService final : public v1::AdminService::Service {
 public:
  AdminService(Coordinator& coordinator, TokenStore& tokens, Backups& backups,
               Authorizer& authorizer)
      : coordinator_(coordinator), tokens_(tokens), backups_(backups), authorizer_(authorizer) {}

  grpc::Status SetWorkerState(Context* context, const v1::SetWorkerStateRequest* request,
                              v1::SetWorkerStateResponse* response) override {
    const auto set = [&](const Caller& caller) -> absl::StatusOr<v1::SetWorkerStateResponse> {
      ABSL_ASSIGN_OR_RETURN(const auto statuses, coordinator_.Do([&](Scheduler& scheduler) {
        return scheduler.SetWorkerState({request->workers().begin(), request->workers().end()},
                                        request->state(), request->reason(), caller);
      }));
      v1::SetWorkerStateResponse answer;
      answer.mutable_workers()->Assign(statuses.begin(), statuses.end());
      return answer;
    };
    return Serve(authorizer_, context, Role::kAdmin, response, set);
  }

  grpc::Status GetDemand(Context* context, const v1::GetDemandRequest* request,
                         v1::GetDemandResponse* response) override {
    return Serve(authorizer_, context, Role::kAny, response,
                 [&](const Caller&) { return Demand(coordinator_, *request); });
  }

  grpc::Status CreateToken(Context* context, const v1::CreateTokenRequest* request,
                           v1::CreateTokenResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response,
                 [&](const Caller& caller) { return tokens_.CreateToken(*request, caller.name); });
  }

  grpc::Status ListTokens(Context* context, const v1::ListTokensRequest* /*request*/,
                          v1::ListTokensResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response,
                 [&](const Caller&) { return tokens_.ListTokens(); });
  }

  grpc::Status RevokeToken(Context* context, const v1::RevokeTokenRequest* request,
                           v1::RevokeTokenResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response,
                 [&](const Caller& caller) { return tokens_.RevokeToken(*request, caller.name); });
  }

  grpc::Status ListAudit(Context* context, const v1::ListAuditRequest* request,
                         v1::ListAuditResponse* response) override {
    if (const auto caller = authorizer_.Authorize(*context, Role::kReader); !caller.ok()) {
      return ToGrpc(caller.status());
    }
    return ToGrpc(coordinator_.Read(
        [&](Database& database) { return store::ListAudit(database, *request, *response); }));
  }

  grpc::Status BackUp(Context* context, const v1::BackUpRequest* /*request*/,
                      grpc::ServerWriter<v1::BackUpResponse>* stream) override {
    const auto caller = authorizer_.Authorize(*context, Role::kAdmin);
    if (!caller.ok()) return ToGrpc(caller.status());
    const auto send = [&](std::string_view data) -> absl::Status {
      ABSL_RETURN_IF_ERROR(authorizer_.Authorize(*context, Role::kAdmin).status());
      v1::BackUpResponse piece;
      piece.set_data(data);
      return stream->Write(piece) ? absl::OkStatus() : absl::CancelledError();
    };
    return ToGrpc(backups_.Send(send, *caller));
  }

  grpc::Status Restore(Context* context, grpc::ServerReader<v1::RestoreRequest>* stream,
                       v1::RestoreResponse* response) override {
    const auto caller = authorizer_.Authorize(*context, Role::kAdmin);
    if (!caller.ok()) return ToGrpc(caller.status());
    v1::RestoreRequest piece;
    const auto receive = [&]() -> absl::StatusOr<std::string> {
      ABSL_RETURN_IF_ERROR(authorizer_.Authorize(*context, Role::kAdmin).status());
      while (!piece.last()) {
        if (!stream->Read(&piece)) return absl::InvalidArgumentError("the copy was cut short");
        if (!piece.data().empty()) return piece.data();
      }
      return "";
    };
    const absl::StatusOr<fs::path> previous = backups_.Restore(receive, *caller);
    if (!previous.ok()) return ToGrpc(previous.status());
    response->set_previous_file(ToValidUtf8(previous->string()));
    return ToGrpc(tokens_.Load());
  }

  grpc::Status CheckDatabase(Context* context, const v1::CheckDatabaseRequest* /*request*/,
                             v1::CheckDatabaseResponse* response) override {
    if (const auto caller = authorizer_.Authorize(*context, Role::kAdmin); !caller.ok()) {
      return ToGrpc(caller.status());
    }
    return ToGrpc(coordinator_.Read(
        [&](Database& database) { return store::CheckDatabase(database, *response); }));
  }

 private:
  Coordinator& coordinator_;
  TokenStore& tokens_;
  Backups& backups_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Coordinator& coordinator, TokenStore& tokens,
                                                Backups& backups, Authorizer& authorizer) {
  return std::make_unique<AdminService>(coordinator, tokens, backups, authorizer);
}

}  // namespace tandem
