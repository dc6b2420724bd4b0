#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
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

absl::StatusOr<v1::PutChunksResponse> Put(Coordinator& coordinator,
                                          const v1::PutChunksRequest& request) {
  // Leases wait while a write goes on, so the digests are made before it.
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

absl::StatusOr<v1::GetChunksResponse> Get(Database& database, const v1::GetChunksRequest& request,
                                          const Caller& caller) {
  // A tree is a whole repository's code, which is more than a reader is meant to see.
  if (!Grants(caller.role, Role::kWorker) && !Grants(caller.role, Role::kSubmitter)) {
    return absl::PermissionDeniedError("only a worker or a submitter may read a batch's sources");
  }
  v1::GetChunksResponse response;
  size_t bytes = 0;
  for (const std::string& digest : request.digests()) {
    if (bytes >= kMaxChunkBytes) break;
    ABSL_ASSIGN_OR_RETURN(*response.add_chunks(), store::GetChunk(database, digest));
    bytes += response.chunks().rbegin()->size();
  }
  return response;
}

class SourceService final : public v1::SourceService::Service {
 public:
  SourceService(Coordinator& coordinator, Authorizer& authorizer)
      : coordinator_(coordinator), authorizer_(authorizer) {}

  grpc::Status FindMissingChunks(grpc::ServerContext* context,
                                 const v1::FindMissingChunksRequest* request,
                                 v1::FindMissingChunksResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response, [&](const Caller&) {
      return ReadFrom(coordinator_,
                      [&](Database& database) { return FindMissing(database, *request); });
    });
  }

  grpc::Status PutChunks(grpc::ServerContext* context, const v1::PutChunksRequest* request,
                         v1::PutChunksResponse* response) override {
    return Serve(authorizer_, context, Role::kSubmitter, response,
                 [&](const Caller&) { return Put(coordinator_, *request); });
  }

  grpc::Status GetChunks(grpc::ServerContext* context, const v1::GetChunksRequest* request,
                         v1::GetChunksResponse* response) override {
    return Serve(authorizer_, context, Role::kAny, response, [&](const Caller& caller) {
      return ReadFrom(coordinator_,
                      [&](Database& database) { return Get(database, *request, caller); });
    });
  }

 private:
  Coordinator& coordinator_;
  Authorizer& authorizer_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeSourceService(Coordinator& coordinator, Authorizer& authorizer) {
  return std::make_unique<SourceService>(coordinator, authorizer);
}

}  // namespace tandem
