// Fuzzes the batch reader. The input is read as a batch file, and as a shared file of overrides.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "core/batch/batch_file.h"
#include "core/batch/batch_rules.h"
#include "core/batch/matrix.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/fuzz/target.h"

namespace tandem {
namespace {

using google::protobuf::util::MessageDifferencer;

absl::StatusOr<v1::BatchSpec> Read(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const BatchFile file, BatchFile::Parse("b.yaml", text));
  absl::StatusOr<v1::BatchSpec> batch = NormalizeBatch(file.spec);
  if (!batch.ok()) return file.Locate(batch.status());
  return batch;
}

void CheckMatrix(const v1::BatchSpec& batch) {
  constexpr double kMaxJobsToExpand = 50;
  if (CountJobs(batch) > kMaxJobsToExpand) return;
  const std::vector<v1::JobSpec> jobs = ExpandMatrix(batch);
  CHECK(static_cast<double>(jobs.size()) == CountJobs(batch));
  v1::Device cpu;
  cpu.set_kind("cpu");
  CheckCanBeSent(ResolveForDevice(jobs.back(), cpu));
}

void FuzzBatch(std::string_view text) {
  const absl::StatusOr<v1::BatchSpec> batch = Read(text);
  if (!batch.ok()) return CheckRefusal(batch.status());
  CheckCanBeSent(*batch);
  // The coordinator checks again what the client has checked.
  CHECK(MessageDifferencer::Equals(NormalizeBatch(*batch).value(), *batch));
  if (const auto saved = AsWindowsSaves(text)) {
    CHECK(MessageDifferencer::Equals(Read(*saved).value(), *batch));
  }
  CheckMatrix(*batch);
}

void FuzzOverrides(std::string_view text) {
  absl::StatusOr<BatchFile> file = BatchFile::ParseOverrides("o.yaml", text);
  const absl::Status status = file.ok() ? NormalizeOverrides(file->spec) : file.status();
  if (!status.ok()) return CheckRefusal(status);
  CheckCanBeSent(file->spec);
}

}  // namespace
}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tandem::FuzzBatch(tandem::TextOf(data, size));
  tandem::FuzzOverrides(tandem::TextOf(data, size));
  return 0;
}
