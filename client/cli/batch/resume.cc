#include "client/cli/batch/resume.h"

#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/ids.h"
#include "client/cli/connection/ask.h"
#include "client/cli/output/output.h"
#include "tandem/v1/client.grpc.pb.h"

namespace tandem {
namespace {

bool DidNotRun(const v1::Job& job) {
  // A worker that meets its requirements may have come since.
  if (job.status() == v1::JOB_STATUS_SKIPPED) return job.spec().skip_reason().empty();
  return job.status() == v1::JOB_STATUS_CANCELLED ||
         job.result().error().kind() == v1::ERROR_KIND_INFRA;
}

}  // namespace

absl::Status ResumeBatch(Connection& connection, const std::string& batch_id) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, connection.Jobs(batch_id));
  v1::RerunJobsRequest request;
  request.set_batch_id(batch_id);
  request.set_request_id(RandomId(26));
  for (const v1::Job& job : jobs) {
    if (!DidNotRun(job)) continue;
    request.add_job_ids(job.id());
    // A rerun would otherwise go ahead of everybody.
    request.set_priority(job.priority());
  }
  if (request.job_ids().empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const auto queued,
                        Ask(connection, &v1::ClientService::Stub::RerunJobs, request));
  Say(absl::StrCat("queued ", Counted(queued.job_ids_size(), "job"), " again that had not run"));
  return absl::OkStatus();
}

}  // namespace tandem
