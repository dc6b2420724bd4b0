#include "server/bisection/bisector.h"
#include "server/rpc/services.h"
#include "tandem/v1/bisect.grpc.pb.h"

namespace tandem {
namespace {

class BisectionService final : public RpcService<v1::BisectionService::Service> {
 public:
  using RpcService::RpcService;

  TANDEM_RPC(StartBisection) { return bisector().StartBisection(request, caller); }
  TANDEM_RPC(GetBisection) { return bisector().GetBisection(request); }
  TANDEM_RPC(ListBisections) { return bisector().ListBisections(request); }
  TANDEM_RPC(CancelBisection) { return bisector().CancelBisection(request, caller); }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeBisectionService(const ServiceParts& parts,
                                                    Authorizer& authorizer) {
  return std::make_unique<BisectionService>(parts, authorizer);
}

}  // namespace tandem
