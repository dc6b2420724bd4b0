#include "worker/job/job_error.h"

#include "core/batch/vocabulary.h"
#include "core/text/text.h"

namespace tandem {
namespace {

constexpr std::string_view kErrorPayload = "tandem/error";
constexpr std::string_view kContentionPayload = "tandem/contention";

}  // namespace

absl::Status JobError(const v1::Error& error) {
  absl::Status status = absl::AbortedError(error.message());
  status.SetPayload(kErrorPayload, error.SerializeAsCord());
  return status;
}

absl::Status JobError(v1::ErrorKind kind, std::string_view message) {
  return JobError(ResultOfError(kind, message).error());
}

v1::Error ErrorOf(const absl::Status& status) {
  v1::Error error;
  const auto payload = status.GetPayload(kErrorPayload);
  if (payload && error.ParseFromString(*payload)) return error;
  return ResultOfError(v1::ERROR_KIND_INFRA, status.message()).error();
}

bool IsRefusal(const absl::Status& status) {
  const v1::ErrorKind kind = ErrorOf(status).kind();
  return kind == v1::ERROR_KIND_EXCEPTION || kind == v1::ERROR_KIND_UNSUPPORTED;
}

bool IsOutOfMemory(const absl::Status& status) {
  return ErrorOf(status).kind() == v1::ERROR_KIND_OUT_OF_MEMORY;
}

absl::Status MarkAsContention(absl::Status status) {
  status.SetPayload(kContentionPayload, absl::Cord("yes"));
  return status;
}

bool MayBeContention(const absl::Status& status) {
  return status.GetPayload(kContentionPayload).has_value();
}

}  // namespace tandem
