#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/history/reports.h"
#include "client/cli/output/output.h"

namespace tandem {
namespace {

constexpr uint32_t kDefaultLimit = 100;
// A longer table is printed in parts, so that memory does not grow with it.
constexpr size_t kMaxRowsInTable = 10'000;

struct HistoryArgs {
  ResultFlags results;
  uint32_t limit = kDefaultLimit;
  std::string format = "table";
  ConnectionFlags connection;
};

// Prints pages as they arrive. Nothing is printed before the first page, as the query may fail.
class HistoryPrinter {
 public:
  explicit HistoryPrinter(std::string format) : format_(std::move(format)) {}

  void Add(const v1::QueryResultsResponse& page) {
    nearest_ancestor_ = page.nearest_ancestor();
    std::string text;
    for (const v1::ResultRow& row : page.rows()) {
      if (format_ == "json") {
        const std::string json = Dump(ToJson(row));
        absl::StrAppend(&text, begun_ ? ",\n    " : "{\n  \"results\": [\n    ",
                        absl::StrReplaceAll(absl::StripSuffix(json, "\n"), {{"\n", "\n    "}}));
        begun_ = true;
      } else if (format_ == "csv") {
        absl::StrAppend(&text, std::exchange(begun_, true) ? "" : ResultsCsvHeader(),
                        ResultCsvLine(row));
      } else {
        held_.push_back(row);
      }
    }
    Print(text);
    if (held_.size() >= kMaxRowsInTable) PrintTable();
  }

  void Finish() {
    if (format_ == "json") {
      Json empty = {{"results", Json::array()}};
      if (!nearest_ancestor_.empty()) empty["nearest_ancestor"] = nearest_ancestor_;
      Print(begun_ ? "\n  ]\n}\n" : Dump(empty));
    } else if (format_ == "csv") {
      Print(begun_ ? "" : ResultsCsvHeader());
    } else if (!begun_ || !held_.empty()) {
      PrintTable();
    }
  }

 private:
  void PrintTable() {
    if (std::exchange(begun_, true)) Print("\n");
    Print(format_ == "table" ? ResultsReport(held_) : ResultsMarkdown(held_));
    held_.clear();
  }

  std::string format_;
  bool begun_ = false;
  std::vector<v1::ResultRow> held_;
  std::string nearest_ancestor_;
};

absl::StatusOr<Exit> ShowHistory(const HistoryArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(v1::QueryResultsRequest request,
                        flags.results.Read(flags.connection.project));
  request.set_with_jobs(true);
  ABSL_ASSIGN_OR_RETURN(const auto connection, OpenIfAnyHistory(flags.connection, stop));
  HistoryPrinter printer(flags.connection.json ? "json" : flags.format);
  if (connection != nullptr) {
    ABSL_RETURN_IF_ERROR(ForEachPage(*connection, request, flags.limit, [&](const auto& page) {
      printer.Add(page);
      return std::ferror(stdout) == 0
                 ? absl::OkStatus()
                 : absl::UnavailableError("the output could not be written in full");
    }));
  }
  printer.Finish();
  return Exit::kSuccess;
}

}  // namespace

Command AddHistory(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "history", "List stored results, newest commit first",
                "tandem history --commit HEAD\n"
                "tandem history --commit v2.9.0..main --model 'timm/*' --status failed\n"
                "tandem history --model timm/resnet18 --backend inductor --limit 0 --format csv");
  const auto flags = std::make_shared<HistoryArgs>();
  flags->results.AddTo(parser);
  AddOption(parser, "--limit", flags->limit, "N", "The most results to list; 0 lists all")
      ->capture_default_str();
  CLI::Option* format =
      AddChoiceOption(parser, "--format", flags->format, "NAME",
                      {"table", "json", "csv", "markdown"}, "The output format. Default: table");
  AddConnectionFlags(parser, flags->connection);
  format->excludes("--json");
  return {&parser, [flags](const std::stop_token& stop) { return ShowHistory(*flags, stop); }};
}

}  // namespace tandem
