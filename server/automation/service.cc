#include "absl/time/clock.h"
#include "server/automation/schedules.h"
#include "server/automation/webhooks.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/automation/webhooks.h"
#include "tandem/v1/automation.grpc.pb.h"

namespace tandem {
namespace {

class AutomationService final : public RpcService<v1::AutomationService::Service> {
 public:
  using RpcService::RpcService;

  TANDEM_RPC(ListSchedules) { return SchedulesFor(context).List(request); }
  TANDEM_RPC(AddSchedule) { return SchedulesFor(context).Add(request, caller); }
  TANDEM_RPC(RemoveSchedule) { return SchedulesFor(context).Remove(request, caller); }
  TANDEM_RPC(FireSchedule) { return SchedulesFor(context).Fire(request, caller); }
  TANDEM_RPC(ListWebhooks) { return ReadFrom(coordinator(), store::ListWebhooks); }
  TANDEM_RPC(AddWebhook) { return tandem::AddWebhook(coordinator(), request, caller.name); }
  TANDEM_RPC(RemoveWebhook) {
    return tandem::RemoveWebhook(coordinator(), request.name(), caller.name);
  }
  TANDEM_RPC(TestWebhook) {
    return tandem::TestWebhook(coordinator(), request.name(), caller.name);
  }

 private:
  Schedules SchedulesFor(const grpc::ServerContext& context) {
    return {coordinator(), absl::Now(), [&context] { return context.IsCancelled(); }};
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAutomationService(const ServiceParts& parts,
                                                     Authorizer& authorizer) {
  return std::make_unique<AutomationService>(parts, authorizer);
}

}  // namespace tandem
