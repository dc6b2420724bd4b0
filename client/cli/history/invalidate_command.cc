#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/ids.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "core/formats/dates.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::HistoryService::Stub;

struct InvalidateArgs {
  v1::InvalidateRequest request;
  PeriodFlags period;
  bool dry_run = false;
  bool list = false;
  std::optional<int64_t> undo;
  ConnectionFlags connection;
};

Json ScopeJson(const v1::InvalidationScope& scope) {
  return {{"worker", Text(scope.worker())},
          {"model", Text(scope.model())},
          {"batch_id", Text(scope.batch_id())},
          {"commit", Text(scope.commit())},
          {"since", If(scope.has_since(), FormatDate(scope.since()))},
          {"before", If(scope.has_until(), FormatDate(scope.until()))}};
}

Json InvalidationJson(const v1::Invalidation& one) {
  return {{"id", If(one.id() > 0, one.id())},
          {"results", one.results()},
          {"reason", Text(one.reason())},
          {"scope", ScopeJson(one.scope())},
          {"actor", Text(one.actor())},
          {"time", FormatDate(one.time())},
          {"undone", one.undone()}};
}

std::string ScopeInWords(const v1::InvalidationScope& scope) {
  std::vector<std::string> parts;
  const Json json = ScopeJson(scope);
  for (const auto& [name, value] : json.items()) {
    if (!value.is_null()) parts.push_back(absl::StrCat(name, " ", value.get<std::string>()));
  }
  return absl::StrJoin(parts, ", ");
}

absl::Status List(const InvalidateArgs& flags, Connection& connection) {
  v1::ListInvalidationsRequest request;
  request.set_project(flags.connection.project);
  ABSL_ASSIGN_OR_RETURN(const auto found,
                        CallCoordinator(connection, &Stub::ListInvalidations, request));
  Json json = Json::array();
  Table table({{"id", true}, {"when"}, {"by"}, {"results", true}, {"of"}, {"reason"}, {"state"}});
  for (const v1::Invalidation& one : found.invalidations()) {
    json.push_back(InvalidationJson(one));
    table.AddRow({absl::StrCat(one.id()), FormatTimestamp(one.time()), one.actor(),
                  absl::StrCat(one.results()), ScopeInWords(one.scope()), one.reason(),
                  one.undone() ? "undone" : ""});
  }
  const std::string text = json.empty() ? "No invalidations.\n" : table.ToString();
  Print(flags.connection.json ? Dump({{"invalidations", json}}) : text);
  return absl::OkStatus();
}

absl::Status Undo(const InvalidateArgs& flags, Connection& connection, int64_t id) {
  v1::UndoInvalidationRequest request;
  request.set_project(flags.connection.project);
  request.set_id(id);
  ABSL_ASSIGN_OR_RETURN(const auto undone,
                        CallCoordinator(connection, &Stub::UndoInvalidation, request));
  Print(flags.connection.json
            ? Dump(InvalidationJson(undone.invalidation()))
            : absl::StrCat("Undid invalidation ", id, " of ",
                           Counted(undone.invalidation().results(), "result"), ".\n"));
  return absl::OkStatus();
}

absl::Status Invalidate(const InvalidateArgs& flags, Connection& connection) {
  v1::InvalidateRequest request = flags.request;
  request.set_project(flags.connection.project);
  request.set_dry_run(flags.dry_run);
  request.set_request_id(RandomId(26));
  v1::InvalidationScope& scope = *request.mutable_scope();
  ABSL_ASSIGN_OR_RETURN(const PeriodFlags::Period period, flags.period.Read());
  if (period.since) scope.set_since(*period.since);
  if (period.until) scope.set_until(*period.until);
  ABSL_ASSIGN_OR_RETURN(const auto done, RetryWithGitNames(
                                             {scope.mutable_commit()},
                                             [&] {
                                               return CallCoordinator(connection, &Stub::Invalidate,
                                                                      request, absl::Minutes(30));
                                             }));
  const v1::Invalidation& one = done.invalidation();
  const std::string results = Counted(one.results(), "result");
  const std::string text =
      flags.dry_run
          ? absl::StrCat("This would invalidate ", results, ".\n")
          : absl::StrCat("Invalidated ", results, ". To undo this, run: tandem invalidate --undo ",
                         one.id(), "\n");
  Print(flags.connection.json ? Dump(InvalidationJson(one)) : text);
  return absl::OkStatus();
}

absl::StatusOr<Exit> Run(const CLI::App& parser, const InvalidateArgs& flags,
                         const std::stop_token& stop) {
  for (const char* flag : {"--list", "--undo"}) {
    ABSL_RETURN_IF_ERROR(CheckExcluded(parser, flag,
                                       {"--undo", "--worker", "--model", "--batch", "--commit",
                                        "--since", "--until", "--reason", "--dry-run"}));
  }
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  if (flags.undo) {
    ABSL_RETURN_IF_ERROR(Undo(flags, *connection, *flags.undo));
  } else {
    ABSL_RETURN_IF_ERROR(flags.list ? List(flags, *connection) : Invalidate(flags, *connection));
  }
  return Exit::kSuccess;
}

}  // namespace

Command AddInvalidate(CLI::App& app) {
  CLI::App& parser = AddParser(app, "invalidate",
                               "Take bad results out of aggregates and alerts, and keep their rows",
                               "tandem invalidate --worker gpu7 --since 2026-03-02 --until "
                               "2026-03-08 --reason 'fan failed'\n"
                               "tandem invalidate --list\ntandem invalidate --undo 3");
  const auto flags = std::make_shared<InvalidateArgs>();
  v1::InvalidationScope& scope = *flags->request.mutable_scope();
  AddTextOption(parser, "--worker", *scope.mutable_worker(), "NAME",
                "Only this worker's results: its name or id, or its device's id");
  AddTextOption(parser, "--model", *scope.mutable_model(), "GLOB",
                "Only these models; * and ? are wildcards");
  AddTextOption(parser, "--batch", *scope.mutable_batch_id(), "BATCH_ID", "Only this batch");
  AddTextOption(parser, "--commit", *scope.mutable_commit(), "SHA", "Only this commit");
  flags->period.AddTo(parser, "time of measurement");
  AddTextOption(parser, "--reason", *flags->request.mutable_reason(), "TEXT",
                "Why the results are bad. Required");
  parser.add_flag("--dry-run", flags->dry_run, "Only count the results");
  parser.add_flag("--list", flags->list, "List the invalidations so far");
  AddOption(parser, "--undo", flags->undo, "ID", "Undo the invalidation with this id");
  AddConnectionFlags(parser, flags->connection);
  return {&parser,
          [&parser, flags](const std::stop_token& stop) { return Run(parser, *flags, stop); }};
}

}  // namespace tandem
