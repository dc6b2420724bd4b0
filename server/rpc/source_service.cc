#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/ids.h"
#include "core/batch/file_reference.h"
#include "server/rpc/services.h"
#include "server/scheduling/coordinator.h"
#include "server/store/scheduling/sources.h"
#include "tandem/v1/source.grpc.pb.h"

namespace tandem {
namespace {

absl::StatusOr<v1::FindMissingChunksResponse> FindMissing(
    Database& database, const v1::FindMissingChunksRequest& request) {
  v1::FindMissingChunksResponse response;
  for (const std::string& digest : request.digests()) {
    ABSL_ASSIGN_OR_RETURN(const bool stored, store::HasChunk(database, digest));
    if (!stored) response.add_digests(digest);
  }
  return response;
}

absl::StatusOr<v1::PutChunksResponse> StoreChunks(Coordinator& coordinator,
                                                  const v1::PutChunksRequest& request) {
  // Compute the digests before the write, because a write blocks leases.
  std::vector<std::string> digests;
  for (const std::string& chunk : request.chunks()) {
    if (chunk.size() > kMaxChunkBytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("chunks: each may have at most ", kMaxChunkBytes >> 20U, " MiB"));
    }
    digests.push_back(Digest({chunk}));
  }
  ABSL_RETURN_IF_ERROR(coordinator.Write([&](Database& database) -> absl::Status {
    for (int i = 0; i < request.chunks_size(); ++i) {
      ABSL_RETURN_IF_ERROR(store::PutChunk(database, digests[i], request.chunks(i)));
    }
    return absl::OkStatus();
  }));
  return v1::PutChunksResponse();
}

absl::StatusOr<v1::GetChunksResponse> LoadChunks(Database& database,
                                                 const v1::GetChunksRequest& request) {
  v1::GetChunksResponse response;
  size_t bytes = 0;
  for (const std::string& digest : request.digests()) {
    if (bytes >= kMaxChunkBytes) break;
    ABSL_ASSIGN_OR_RETURN(*response.add_chunks(), store::GetChunk(database, digest));
    bytes += response.chunks().rbegin()->size();
  }
  return response;
}

class SourceService final : public RpcService<v1::SourceService::Service> {
 public:
  using RpcService::RpcService;

  TANDEM_RPC(FindMissingChunks) { return ReadFrom(coordinator(), FindMissing, request); }
  TANDEM_RPC(PutChunks) { return StoreChunks(coordinator(), request); }
  TANDEM_RPC(GetChunks) { return ReadFrom(coordinator(), LoadChunks, request); }
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSourceService(const ServiceParts& parts,
                                                 Authorizer& authorizer) {
  return std::make_unique<SourceService>(parts, authorizer);
}

}  // namespace tandem
