// `tandem incident`: opens, closes and lists incidents.

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/on_call/job_notices.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "client/cli/subcommand_group.h"
#include "core/text/display.h"
#include "tandem/v1/on_call.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::OnCallService::Stub;

struct IncidentArgs {
  v1::OpenIncidentRequest open;
  int64_t id = 0;
  bool all = false;
  ConnectionFlags connection;
};

void PrintIncident(const v1::Incident& incident, bool json) {
  if (json) return Print(Dump(IncidentJson(incident)));
  Print(incident.has_close_time()
            ? absl::StrCat("Incident ", incident.id(), " is closed.\n")
            : absl::StrCat("Incident ", incident.id(),
                           " now heads every report. To close it: tandem incident close ",
                           incident.id(), "\n"));
}

absl::Status Open(Connection& connection, const IncidentArgs& flags) {
  v1::OpenIncidentRequest request = flags.open;
  request.set_project(flags.connection.project);
  ABSL_ASSIGN_OR_RETURN(const auto opened,
                        CallCoordinator(connection, &Stub::OpenIncident, request));
  PrintIncident(opened.incident(), flags.connection.json);
  return absl::OkStatus();
}

absl::Status Close(Connection& connection, const IncidentArgs& flags) {
  v1::CloseIncidentRequest request;
  request.set_project(flags.connection.project);
  request.set_id(flags.id);
  ABSL_ASSIGN_OR_RETURN(const auto closed,
                        CallCoordinator(connection, &Stub::CloseIncident, request));
  PrintIncident(closed.incident(), flags.connection.json);
  return absl::OkStatus();
}

absl::Status List(Connection& connection, const IncidentArgs& flags) {
  v1::ListIncidentsRequest request;
  request.set_project(flags.connection.project);
  request.set_with_closed(flags.all);
  ABSL_ASSIGN_OR_RETURN(const auto found,
                        CallCoordinator(connection, &Stub::ListIncidents, request));
  Json list = Json::array();
  Table table({{"id", true}, {"opened"}, {"by"}, {"closed"}, {"title"}, {"link"}});
  for (const v1::Incident& one : found.incidents()) {
    list.push_back(IncidentJson(one));
    table.AddRow({absl::StrCat(one.id()), FormatTimestamp(one.open_time()), one.opened_by(),
                  one.has_close_time() ? FormatTimestamp(one.close_time()) : "", one.title(),
                  one.link()});
  }
  const std::string text = list.empty() ? "No incident is open.\n" : table.ToString();
  Print(flags.connection.json ? Dump({{"incidents", list}}) : text);
  return absl::OkStatus();
}

}  // namespace

Command AddIncident(CLI::App& app) {
  SubcommandGroup<IncidentArgs> actions(
      AddParser(app, "incident", "Put a notice at the head of a project's reports",
                "tandem incident open 'The MI300 pool is down' --link URL\n"
                "tandem incident list\ntandem incident close 3"));
  IncidentArgs& flags = actions.flags();
  CLI::App& open = actions.Add("open", "Open an incident", Open, IfMissing::kCreate);
  AddTextArgument(open, "TITLE", *flags.open.mutable_title(), "What is wrong, in one line");
  AddTextOption(open, "--link", *flags.open.mutable_link(), "URL", "Where to read more");
  actions.Add("close", "Close an incident, and take it off the reports", Close)
      .add_option("ID", flags.id, "The incident's number")
      ->required();
  actions.Add("list", "List the open incidents", List)
      .add_flag("--all", flags.all, "Also list closed incidents");
  return actions.Finish();
}

}  // namespace tandem
