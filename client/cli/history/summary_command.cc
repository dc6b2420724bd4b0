#include <memory>

#include "absl/status/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/history/reports.h"
#include "client/cli/output/output.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

struct SummaryArgs {
  std::vector<std::string> commits;
  SeriesFlags series;
  bool dashboard_rules = false;
  ConnectionFlags connection;
};

absl::StatusOr<Exit> ShowSummary(const SummaryArgs& flags, const std::stop_token& stop) {
  v1::SummarizeRequest request;
  *request.mutable_series() = flags.series.Read(flags.connection.project);
  request.set_dashboard_rules(flags.dashboard_rules);
  std::vector<std::string*> names;
  for (const std::string& commit : flags.commits)
    *names.emplace_back(request.add_commits()) = commit;
  ABSL_ASSIGN_OR_RETURN(const auto connection, OpenIfAnyHistory(flags.connection, stop));
  v1::SummarizeResponse summary;
  if (connection != nullptr) {
    const auto ask = [&] {
      return CallCoordinator(*connection, &v1::HistoryService::Stub::Summarize, request);
    };
    ABSL_ASSIGN_OR_RETURN(summary, RetryWithGitNames(names, ask));
  }
  Print(flags.connection.json ? Dump(ToJson(summary)) : SummaryReport(summary));
  return Exit::kSuccess;
}

}  // namespace

Command AddSummary(CLI::App& app) {
  CLI::App& parser = AddParser(app, "summary", "Summarize each suite and backend at some commits",
                               "tandem summary\ntandem summary v2.9.0 main --suite timm\n"
                               "tandem summary --commit HEAD~10..HEAD --dashboard-rules");
  const auto flags = std::make_shared<SummaryArgs>();
  AddTextOption(
      parser, "COMMIT,--commit", flags->commits, "SHA",
      "Commits or ranges. Every commit's means cover the same models. Default: the newest");
  flags->series.AddTo(parser);
  parser.add_flag("--dashboard-rules", flags->dashboard_rules,
                  "Count and average as the PyTorch dashboard does");
  return MakeClientCommand(parser, flags, ShowSummary);
}

}  // namespace tandem
