#include "server/automation/service.h"

#include "absl/time/clock.h"
#include "server/automation/schedules.h"
#include "server/automation/webhooks.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/automation/webhooks.h"
#include "tandem/v1/automation.grpc.pb.h"

namespace tandem {
namespace {

using Context = grpc::ServerContext;

class AutomationService final : public v1::AutomationService::Service {
 public:
  AutomationService(Coordinator& coordinator, Authorizer& authorizer)
      : coordinator_(coordinator), authorizer_(authorizer) {}

  grpc::Status ListSchedules(Context* context, const v1::ListSchedulesRequest* request,
                             v1::ListSchedulesResponse* response) override {
    return Serve(authorizer_, context, Role::kReader, response,
                 [&](const Caller&) { return SchedulesFor(context).List(*request); });
  }

  grpc::Status AddSchedule(Context* context, const v1::AddScheduleRequest* request,
                           v1::AddScheduleResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller& caller) { return SchedulesFor(context).Add(*request, caller); });
  }

  grpc::Status RemoveSchedule(Context* context, const v1::RemoveScheduleRequest* request,
                              v1::RemoveScheduleResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return SchedulesFor(context).Remove(*request, caller);
    });
  }

  grpc::Status FireSchedule(Context* context, const v1::FireScheduleRequest* request,
                            v1::FireScheduleResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller& caller) {
      return SchedulesFor(context).Fire(*request, caller);
    });
  }

  grpc::Status ListWebhooks(Context* context, const v1::ListWebhooksRequest* /*request*/,
                            v1::ListWebhooksResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response,
                 [&](const Caller&) { return ReadFrom(coordinator_, store::ListWebhooks); });
  }

  grpc::Status AddWebhook(Context* context, const v1::AddWebhookRequest* request,
                          v1::AddWebhookResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response, [&](const Caller& caller) {
      return tandem::AddWebhook(coordinator_, *request, caller.name);
    });
  }

  grpc::Status RemoveWebhook(Context* context, const v1::RemoveWebhookRequest* request,
                             v1::RemoveWebhookResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response, [&](const Caller& caller) {
      return tandem::RemoveWebhook(coordinator_, request->name(), caller.name);
    });
  }

  grpc::Status TestWebhook(Context* context, const v1::TestWebhookRequest* request,
                           v1::TestWebhookResponse* response) override {
    return Serve(authorizer_, context, Role::kAdmin, response, [&](const Caller& caller) {
      return tandem::TestWebhook(coordinator_, request->name(), caller.name);
    });
  }

 private:
  Schedules SchedulesFor(const Context* context) {
    return {coordinator_, absl::Now(), [context] { return context->IsCancelled(); }};
  }

  Coordinator& coordinator_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAutomationService(Coordinator& coordinator,
                                                     Authorizer& authorizer) {
  return std::make_unique<AutomationService>(coordinator, authorizer);
}

}  // namespace tandem
