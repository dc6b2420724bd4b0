// `tandem flaky`: ranks the series that have both passed and failed at one commit.

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/history/series_text.h"
#include "client/cli/on_call/job_notices.h"
#include "client/cli/on_call/time_flags.h"
#include "client/cli/output/output.h"
#include "core/batch/vocabulary.h"
#include "core/text/display.h"
#include "tandem/v1/on_call.grpc.pb.h"

namespace tandem {
namespace {

struct FlakyArgs {
  SeriesFlags series;
  std::string since;
  uint32_t limit = 50;
  ConnectionFlags connection;
};

Json RankingJson(const v1::ListFlakySeriesResponse& ranking) {
  Json rows = Json::array();
  for (const v1::FlakySeries& row : ranking.rows()) {
    Json json = ToJson(row.series());
    json.update(Json{{"flaky_commits", row.flaky_commits()},
                     {"passes", row.passes()},
                     {"failures", row.failures()},
                     {"workers", TalliesJson(row.workers())},
                     {"suspect_worker", Text(row.suspect_worker())},
                     {"pattern", row.pattern()},
                     {"job_ids", row.job_ids()},
                     {"error_kind", Word(row.error_kind())},
                     {"commit", Text(row.commit())},
                     {"last_failure_time", FormatTimestamp(row.last_failure_time())}});
    rows.push_back(std::move(json));
  }
  return {{"series", rows},
          {"total", ranking.total()},
          {"since", If(ranking.since() > 0, FormatTimestamp(ranking.since()))},
          {"truncated", ranking.truncated()}};
}

std::string RankingReport(const v1::ListFlakySeriesResponse& ranking) {
  const std::string period =
      ranking.since() > 0 ? " since " + FormatTimestamp(ranking.since()) : "";
  if (ranking.rows().empty()) {
    return absl::StrCat("No series has both passed and failed at one commit", period, ".\n");
  }
  SeriesTable table({{"commits", true}, {"failed", true}, {"last error"}, {"failures"}, {"jobs"}});
  for (const v1::FlakySeries& row : ranking.rows()) {
    table.AddRow(row.series(),
                 {absl::StrCat(row.flaky_commits()),
                  absl::StrCat(row.failures(), " of ", row.failures() + row.passes()),
                  Word(row.error_kind()), row.pattern(), absl::StrJoin(row.job_ids(), " ")});
  }
  const bool all = std::cmp_equal(ranking.total(), ranking.rows_size());
  return absl::StrCat(table.ToString(), "\n", all ? "" : absl::StrCat(ranking.rows_size(), " of "),
                      ranking.total(), " series that both passed and failed at one commit", period,
                      "\nTo learn more: tandem rerun ", ranking.rows(0).job_ids(0),
                      " --times 5 --wait\n");
}

absl::StatusOr<Exit> ShowFlaky(const FlakyArgs& flags, const std::stop_token& stop) {
  v1::ListFlakySeriesRequest request;
  *request.mutable_series() = flags.series.Read(flags.connection.project);
  request.set_limit(flags.limit);
  if (!flags.since.empty()) {
    ABSL_ASSIGN_OR_RETURN(const int64_t since,
                          ParseTimeFlag("--since", flags.since, Direction::kPast));
    request.set_since(since);
  }
  ABSL_ASSIGN_OR_RETURN(const auto connection, OpenIfAnyHistory(flags.connection, stop));
  v1::ListFlakySeriesResponse ranking;
  if (connection != nullptr) {
    ABSL_ASSIGN_OR_RETURN(
        ranking, CallCoordinator(*connection, &v1::OnCallService::Stub::ListFlakySeries, request));
  }
  if (ranking.truncated()) {
    PrintMessage(
        "there were too many failures to search the whole period; narrow the search, as with "
        "--model");
  }
  Print(flags.connection.json ? Dump(RankingJson(ranking)) : RankingReport(ranking));
  return Exit::kSuccess;
}

}  // namespace

Command AddFlaky(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "flaky", "Rank series by how often one commit has both passed and failed",
                "tandem flaky\ntandem flaky --device h100 --since 3d");
  const auto flags = std::make_shared<FlakyArgs>();
  flags->series.AddTo(parser);
  AddTextOption(parser, "--since", flags->since, "WHEN",
                "Search back to a date, or a span such as 12h. Default: 30d");
  AddOption(parser, "--limit", flags->limit, "N",
            "Show at most N rows; 0 means 1,000. Default: 50");
  return MakeClientCommand(parser, flags, ShowFlaky);
}

}  // namespace tandem
