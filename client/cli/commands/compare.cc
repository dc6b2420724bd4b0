#include <memory>

#include "absl/status/status_macros.h"
#include "client/cli/ask.h"
#include "client/cli/command.h"
#include "client/cli/history/reports.h"
#include "client/cli/history_flags.h"
#include "client/cli/output.h"
#include "client/cli/query.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

struct Flags {
  std::string base;
  std::string head;
  SeriesFlags series;
  bool all = false;
  ConnectionFlags connection;
};

absl::StatusOr<Exit> CompareCommits(const Flags& flags, const std::stop_token& stop) {
  v1::CompareCommitsRequest request;
  *request.mutable_series() = flags.series.Read(flags.connection.project);
  request.set_base(flags.base);
  request.set_head(flags.head);
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, Connection::IfMissing::kFail, stop));
  const auto ask = [&] {
    return Ask(*connection, &v1::HistoryService::Stub::CompareCommits, request);
  };
  ABSL_ASSIGN_OR_RETURN(const auto comparison,
                        AskWithGitNames({request.mutable_base(), request.mutable_head()}, ask));
  Print(flags.connection.json ? Dump(ToJson(comparison)) : ComparisonReport(comparison, flags.all));
  return Exit::kFine;
}

}  // namespace

Command AddCompare(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "compare", "Compare two commits' results, series by series",
                "tandem compare main HEAD\n"
                "tandem compare 4f2a91c 9be07d3 --suite timm --backend inductor --json");
  const auto flags = std::make_shared<Flags>();
  parser.add_option("BASE", flags->base, "An id, a unique prefix or a name that git knows")
      ->required()
      ->check(Utf8());
  parser.add_option("HEAD", flags->head, "The commit in question")->required()->check(Utf8());
  flags->series.AddTo(parser, /*with_branch=*/false);
  parser.add_flag("--all", flags->all, "Also list the series in which nothing happened");
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return CompareCommits(*flags, stop); }};
}

}  // namespace tandem
