#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/history/reports.h"
#include "client/cli/output/output.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::HistoryService::Stub;

struct ChangesArgs {
  CommitFlags commits;
  SeriesFlags series;
  std::string metric;
  std::string state;
  bool all = false;
  std::string commit_to_mark;
  std::string note;
  ConnectionFlags connection;
};

absl::StatusOr<std::vector<v1::Alert>> FetchAllAlerts(Connection& connection,
                                                      v1::ListChangesRequest request) {
  std::vector<v1::Alert> alerts;
  for (bool said = false;;) {
    ABSL_ASSIGN_OR_RETURN(const auto page,
                          CallCoordinator(connection, &Stub::ListChanges, request));
    if (page.examining()) {
      if (!std::exchange(said, true)) PrintMessage("examining new results");
      continue;
    }
    alerts.insert(alerts.end(), page.alerts().begin(), page.alerts().end());
    if (page.next_page_token().empty()) return alerts;
    request.set_page_token(page.next_page_token());
  }
}

absl::StatusOr<Exit> ListChanges(const ChangesArgs& flags, const std::stop_token& stop) {
  v1::ListChangesRequest request;
  *request.mutable_series() = flags.series.Read(flags.connection.project);
  ABSL_ASSIGN_OR_RETURN(*request.mutable_commits(), flags.commits.Read());
  request.set_metric(flags.metric);
  for (const auto state :
       {v1::ALERT_STATE_OPEN, v1::ALERT_STATE_ACKNOWLEDGED, v1::ALERT_STATE_EXPECTED}) {
    if (flags.state == Word(state)) request.set_state(state);
  }
  ABSL_ASSIGN_OR_RETURN(const auto connection, OpenIfAnyHistory(flags.connection, stop));
  absl::StatusOr<std::vector<v1::Alert>> alerts = std::vector<v1::Alert>();
  if (connection != nullptr) {
    alerts = FetchAllAlerts(*connection, request);
    if ((alerts.ok() ? alerts->empty() : absl::IsNotFound(alerts.status())) &&
        ExpandGitNames({request.mutable_commits()->mutable_commit()})) {
      alerts = FetchAllAlerts(*connection, request);
    }
  }
  ABSL_RETURN_IF_ERROR(alerts.status());
  Print(flags.connection.json ? Dump(ToJson(*alerts)) : AlertsReport(*alerts, flags.all));
  return Exit::kSuccess;
}

absl::StatusOr<Exit> Mark(const ChangesArgs& flags, v1::AlertState state,
                          const std::stop_token& stop) {
  v1::MarkAlertRequest request;
  request.set_project(flags.connection.project);
  request.set_commit(flags.commit_to_mark);
  request.set_model(flags.series.Read("").model());
  request.set_metric(flags.metric);
  request.set_state(state);
  request.set_note(flags.note);
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  ABSL_ASSIGN_OR_RETURN(
      const auto marked,
      RetryWithGitNames(
          {request.mutable_commit()},
          [&] { return CallCoordinator(*connection, &Stub::MarkAlert, request); }));
  Print(flags.connection.json ? Dump({{"commit", marked.commit()},
                                      {"state", Word(state)},
                                      {"marked", marked.changes()}})
                              : absl::StrCat(Counted(marked.changes(), "change"), " at ",
                                             Printable(marked.commit()), ": ", Word(state), "\n"));
  return Exit::kSuccess;
}

absl::StatusOr<Exit> Run(const CLI::App& parser, const ChangesArgs& flags,
                         const std::stop_token& stop) {
  for (const auto& [flag, state] : {std::pair("--acknowledge", v1::ALERT_STATE_ACKNOWLEDGED),
                                    std::pair("--expect", v1::ALERT_STATE_EXPECTED),
                                    std::pair("--reopen", v1::ALERT_STATE_OPEN)}) {
    if (parser.count(flag) == 0) continue;
    ABSL_RETURN_IF_ERROR(CheckExcluded(
        parser, flag,
        {"--expect", "--reopen", "--commit", "--since", "--until", "--branch", "--suite",
         "--backend", "--dtype", "--mode", "--device", "--state", "--all"}));
    return Mark(flags, state, stop);
  }
  if (flags.note.empty()) return ListChanges(flags, stop);
  return absl::InvalidArgumentError("--note: goes with --acknowledge, --expect or --reopen");
}

}  // namespace

Command AddChanges(CLI::App& app) {
  CLI::App& parser = AddParser(app, "changes", "List the steps and drifts in history, by commit",
                               "tandem changes --state open\n"
                               "tandem changes --model timm/resnet18 --metric speedup --json\n"
                               "tandem changes --expect 9be07d3 --note 'new cuDNN'");
  const auto flags = std::make_shared<ChangesArgs>();
  flags->commits.AddTo(parser);
  flags->series.AddTo(parser);
  AddTextOption(parser, "--metric", flags->metric, "NAME",
                "Only this metric, such as speedup or latency_ms");
  AddChoiceOption(parser, "--state", flags->state, "NAME", {"open", "acknowledged", "expected"},
                  "Only changes in this state. Default: any");
  parser.add_flag("--all", flags->all, "Show all of an alert's changes, not only the ten largest");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    AddTextOption(parser, name, value, type, help)
        ->group("Marking an alert (--model and --metric choose some of its changes)");
  };
  add("--acknowledge", flags->commit_to_mark, "SHA",
      "Mark this commit's alert as being looked into");
  add("--expect", flags->commit_to_mark, "SHA", "Mark this commit's alert as intended");
  add("--reopen", flags->commit_to_mark, "SHA", "Mark this commit's alert as open again");
  add("--note", flags->note, "TEXT", "The reason for the mark");
  AddConnectionFlags(parser, flags->connection);
  return {&parser,
          [&parser, flags](const std::stop_token& stop) { return Run(parser, *flags, stop); }};
}

}  // namespace tandem
