#include <memory>

#include "absl/status/status_macros.h"
#include "client/cli/batch/follow.h"
#include "client/cli/on_call/job_notices.h"
#include "client/cli/output/output.h"

namespace tandem {
namespace {

struct CancelArgs {
  std::string batch_id;
  ConnectionFlags connection;
};

absl::StatusOr<Exit> Cancel(const CancelArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  ABSL_ASSIGN_OR_RETURN(const auto cancelled, connection->Cancel(flags.batch_id));
  PrintMessage("cancelled " + Counted(cancelled.cancelled_count(), "job"));
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> jobs, connection->Jobs(flags.batch_id));
  ReportBatch(*connection, jobs, flags.connection.json);
  return Exit::kSuccess;
}

}  // namespace

Command AddCancel(CLI::App& app) {
  CLI::App& parser = AddParser(app, "cancel", "Stop a batch; its finished jobs keep their results",
                               "tandem cancel k3v9x2m7qa");
  const auto flags = std::make_shared<CancelArgs>();
  AddBatchId(parser, flags->batch_id);
  return MakeClientCommand(parser, flags, Cancel);
}

}  // namespace tandem
