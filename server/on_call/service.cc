// Implements OnCallService.

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "server/on_call/notices.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/on_call/flakes.h"
#include "server/store/on_call/verdicts.h"
#include "tandem/v1/on_call.grpc.pb.h"

namespace tandem {
namespace {

// Adds or removes an unstable mark, or opens or closes an incident.
template <typename Request>
auto ChangeNotice(Coordinator& coordinator, const Request& request, const Caller& caller) {
  return WriteTo(coordinator, [&](Database& database) {
    return notices::Apply(database, request, caller.name, absl::Now());
  });
}

class OnCallService final : public RpcService<v1::OnCallService::Service> {
 public:
  using RpcService::RpcService;

  TANDEM_RPC(GetVerdicts) { return ReadFrom(coordinator(), store::GetVerdicts, request); }
  TANDEM_RPC(AddUnstableMark) { return ChangeNotice(coordinator(), request, caller); }
  TANDEM_RPC(RemoveUnstableMark) { return ChangeNotice(coordinator(), request, caller); }
  TANDEM_RPC(OpenIncident) { return ChangeNotice(coordinator(), request, caller); }
  TANDEM_RPC(CloseIncident) { return ChangeNotice(coordinator(), request, caller); }

  TANDEM_RPC(ListFlakySeries) {
    const auto find = [&](Database& database) { return store::FindFlakes(database, request); };
    ABSL_ASSIGN_OR_RETURN(store::Flakes flakes, ReadFrom(coordinator(), find));
    return std::move(flakes.ranking);
  }

  TANDEM_RPC(ListUnstableMarks) {
    return ReadFrom(coordinator(), [&](Database& database) {
      return notices::Answer(database, request, absl::Now());
    });
  }

  TANDEM_RPC(ListIncidents) {
    return ReadFrom(coordinator(),
                    [&](Database& database) { return notices::Answer(database, request); });
  }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeOnCallService(const ServiceParts& parts,
                                                 Authorizer& authorizer) {
  return std::make_unique<OnCallService>(parts, authorizer);
}

}  // namespace tandem
