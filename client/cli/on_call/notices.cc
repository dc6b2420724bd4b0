#include "client/cli/on_call/notices.h"

#include <set>
#include <string>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/batch/follow.h"
#include "client/cli/batch/progress.h"
#include "client/cli/batch/report.h"
#include "client/cli/connection/ask.h"
#include "client/cli/output/output.h"
#include "tandem/v1/on_call.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::OnCallService::Stub;

absl::Status Gather(Connection& connection, const std::vector<v1::Job>& jobs, JobNotices& notices) {
  std::set<std::string> projects;
  std::set<std::string> batches;
  std::set<std::string> ids;
  for (const v1::Job& job : jobs) {
    projects.insert(job.project());
    batches.insert(job.batch_id());
    ids.insert(job.id());
  }
  for (const std::string& project : projects) {
    v1::ListIncidentsRequest request;
    request.set_project(project);
    ABSL_ASSIGN_OR_RETURN(const auto open, Ask(connection, &Stub::ListIncidents, request));
    notices.incidents.insert(notices.incidents.end(), open.incidents().begin(),
                             open.incidents().end());
  }
  for (const std::string& batch : batches) {
    v1::GetVerdictsRequest request;
    request.set_batch_id(batch);
    ABSL_ASSIGN_OR_RETURN(const auto judged, Ask(connection, &Stub::GetVerdicts, request));
    for (const v1::JobVerdict& verdict : judged.verdicts()) {
      if (ids.contains(verdict.job_id())) notices.verdicts.push_back(verdict);
    }
  }
  return absl::OkStatus();
}

}  // namespace

JobNotices NoticesOn(Connection& connection, const std::vector<v1::Job>& jobs) {
  // A --timeout may have run out, and is no reason to leave them out.
  connection.LimitTime(absl::Seconds(20));
  JobNotices notices;
  const absl::Status status = Gather(connection, jobs, notices);
  connection.LimitTime(absl::InfiniteDuration());
  if (!status.ok() && !absl::IsUnimplemented(status)) {
    Say(absl::StrCat("warning: incidents and earlier failures may be missing: ", status.message()));
  }
  return notices;
}

void ReportBatch(Connection& connection, const std::vector<v1::Job>& jobs, bool json,
                 const std::vector<v1::Warning>& warnings) {
  const JobNotices notices = NoticesOn(connection, jobs);
  if (json) {
    Json document = BatchJson(jobs, warnings, connection.expected_finish());
    notices.AddTo(document);
    return Print(Dump(document));
  }
  Print(notices.Around(BatchReport(jobs.front().batch_id(), jobs), jobs));
  if (connection.expected_finish()) Say(TimeLeftUntil(*connection.expected_finish()));
}

}  // namespace tandem
