#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/connection.h"
#include "client/cli/job_json.h"
#include "client/cli/output.h"
#include "client/cli/table.h"

namespace tandem {
namespace {

std::string FleetReport(const v1::ListWorkersResponse& fleet) {
  if (fleet.workers().empty()) return "No worker is connected.\n";
  Table table({{"name"}, {"host"}, {"device"}, {"cores", true}, {"environments"}, {"job"}});
  for (const v1::WorkerStatus& status : fleet.workers()) {
    const v1::Worker& worker = status.worker();
    table.AddRow({worker.name(), worker.host(),
                  absl::StrCat(worker.device().kind(), ": ", worker.device().name()),
                  absl::StrCat(worker.device().cores()), absl::StrJoin(worker.environments(), ", "),
                  status.job_id().empty() ? "idle" : status.job_id()});
  }
  return table.ToString();
}

absl::StatusOr<Exit> ShowWorkers(const ConnectionFlags& flags, const std::stop_token& stop) {
  v1::ListWorkersResponse fleet;
  const auto connection = Connection::Open(flags, Connection::IfMissing::kFail, stop);
  if (!absl::IsNotFound(connection.status())) {
    ABSL_RETURN_IF_ERROR(connection.status());
    ABSL_ASSIGN_OR_RETURN(fleet, (*connection)->ListWorkers());
  }
  Json workers = Json::array();
  for (const v1::WorkerStatus& status : fleet.workers()) workers.push_back(ToJson(status));
  Print(flags.json ? Dump({{"workers", workers}}) : FleetReport(fleet));
  return Exit::kFine;
}

}  // namespace

Command AddWorkers(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "workers", "List the connected workers", "tandem workers --server bench:7070");
  const auto flags = std::make_shared<ConnectionFlags>();
  AddConnectionFlags(parser, *flags);
  return {&parser, [flags](const std::stop_token& stop) { return ShowWorkers(*flags, stop); }};
}

}  // namespace tandem
