#include "client/cli/history/upload.h"

#include <cstddef>
#include <istream>
#include <stop_token>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/time/time.h"
#include "base/rpc.h"
#include "core/text/text.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

constexpr size_t kBytesInMessage = 128 << 10;

absl::StatusOr<Upload> TryUpload(Connection& connection, v1::ImportRecordsRequest request,
                                 std::istream& bytes, const ReadOptions& options) {
  grpc::ClientContext context;
  connection.endpoint().Prepare(context, absl::InfiniteDuration());
  const std::stop_callback cancel(connection.stop(), [&] { context.TryCancel(); });
  v1::HistoryService::Stub stub(connection.endpoint().channel());
  v1::ImportRecordsResponse response;
  const auto stream = stub.ImportRecords(&context, &response);

  size_t pending_bytes = 0;
  bool connected = true;
  const absl::StatusOr<ReadSummary> read = ReadRecords(bytes, options, [&](v1::Record& record) {
    pending_bytes += record.ByteSizeLong();
    request.add_records()->Swap(&record);
    if (pending_bytes < kBytesInMessage) return absl::OkStatus();
    connected = stream->Write(request);
    request.Clear();
    pending_bytes = 0;
    return connected ? absl::OkStatus() : absl::UnavailableError("the connection was lost");
  });
  // Without a last message, the coordinator drops what it has received.
  if (read.ok()) {
    request.set_last(true);
    stream->WriteLast(request, {});
  } else if (connected) {
    context.TryCancel();
  }
  const absl::Status stored = FromGrpc(stream->Finish());
  if (!read.ok() && connected) return read.status();
  ABSL_RETURN_IF_ERROR(stored);
  ABSL_RETURN_IF_ERROR(read.status());
  return Upload{.read = *read, .imported = response.imported(), .repeated = response.repeated()};
}

}  // namespace

absl::StatusOr<Upload> UploadFile(Connection& connection, const std::string& project,
                                  const v1::Commit& commit, const std::string& name,
                                  std::istream& bytes, const ReadOptions& options) {
  v1::ImportRecordsRequest first;
  first.set_project(project);
  first.set_source(ToValidUtf8(name));
  *first.mutable_commit() = commit;
  absl::StatusOr<Upload> upload;
  ABSL_RETURN_IF_ERROR(connection.Retry([&] {
    upload = TryUpload(connection, first, bytes, options);
    return upload.status();
  }));
  return upload;
}

}  // namespace tandem
