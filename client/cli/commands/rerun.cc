#include <memory>

#include "absl/status/status_macros.h"
#include "base/ids.h"
#include "client/cli/ask.h"
#include "client/cli/follow.h"
#include "client/cli/operator_commands.h"
#include "client/cli/output.h"
#include "tandem/v1/client.grpc.pb.h"

namespace tandem {
namespace {

struct Flags {
  std::string batch_id;
  bool failed = false;
  bool flaky = false;
  std::vector<std::string> job_ids;
  std::string priority;
  bool wait = false;
  ConnectionFlags connection;
  HostFlags host;
};

absl::StatusOr<Exit> Rerun(const Flags& flags, const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(flags.host.NamedInterpreters().status());
  v1::RerunJobsRequest request;
  request.set_batch_id(flags.batch_id);
  request.set_failed(flags.failed);
  request.set_flaky(flags.flaky);
  request.mutable_job_ids()->Assign(flags.job_ids.begin(), flags.job_ids.end());
  request.set_priority(flags.priority);
  request.set_request_id(RandomId(26));
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, Connection::IfMissing::kFail, stop));
  ABSL_ASSIGN_OR_RETURN(const auto queued,
                        Ask(*connection, &v1::ClientService::Stub::RerunJobs, request));
  if (queued.job_ids().empty()) {
    Say("no finished job matches, so none was queued");
  } else {
    const bool idle = connection->embedded() && !flags.wait;
    Say("queued " + Counted(queued.job_ids_size(), "job") + " again" +
        (idle ? "; with no server, 'tandem wait' is what runs them" : ""));
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs,
                        flags.wait ? FollowBatch(*connection, flags.batch_id, flags.host)
                                   : connection->Jobs(flags.batch_id));
  PrintBatch(jobs, flags.connection.json, {}, connection->expected_finish());
  return flags.wait ? ExitAfter(jobs) : Exit::kFine;
}

}  // namespace

Command AddRerun(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "rerun", "Run a batch's finished jobs again; earlier attempts are kept",
                "tandem rerun k3v9x2m7qa --failed --wait");
  const auto flags = std::make_shared<Flags>();
  AddBatchId(parser, flags->batch_id);
  parser.add_flag("--failed", flags->failed, "Those that failed");
  parser.add_flag("--flaky", flags->flaky,
                  "Those whose series has lately both passed and failed at one commit");
  parser.add_option("--job", flags->job_ids, "This one; repeat the flag for more")
      ->type_name("JOB_ID")
      ->allow_extra_args(false)
      ->check(Utf8());
  parser.add_option("--priority", flags->priority, "low, normal, high or urgent. Default: urgent")
      ->type_name("NAME")
      ->check(Utf8());
  parser.add_flag("--wait", flags->wait, "Wait for the batch, and exit as tandem wait would");
  flags->host.AddTo(parser);
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return Rerun(*flags, stop); }};
}

}  // namespace tandem
