#include <memory>

#include "absl/status/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/history/reports.h"
#include "client/cli/on_call/job_notices.h"
#include "client/cli/output/output.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

struct ShowArgs {
  std::string job_id;
  ConnectionFlags connection;
};

absl::StatusOr<Exit> ShowJob(const ShowArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  v1::ListAttemptsRequest request;
  request.set_job_id(flags.job_id);
  ABSL_ASSIGN_OR_RETURN(
      const auto job,
      CallCoordinator(*connection, &v1::HistoryService::Stub::ListAttempts, request));
  const JobNotices notices = FetchNotices(*connection, {job.job()});
  Json json = ToJson(job);
  notices.AddToJob(json);
  Print(flags.connection.json ? Dump(json) : notices.Around(AttemptsReport(job), {job.job()}));
  return Exit::kSuccess;
}

}  // namespace

Command AddShow(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "show", "Show a job's attempts, samples, environment and diagnostics",
                "tandem show JOB_ID\ntandem show JOB_ID --json");
  const auto flags = std::make_shared<ShowArgs>();
  AddJobId(parser, flags->job_id);
  return MakeClientCommand(parser, flags, ShowJob);
}

}  // namespace tandem
