#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/connection/query.h"
#include "client/cli/history/history_flags.h"
#include "client/cli/output/output.h"
#include "core/formats/writer.h"

namespace tandem {
namespace {

struct ExportArgs {
  std::string format;
  std::string kind;
  ResultFlags results;
  ConnectionFlags connection;
};

absl::StatusOr<std::unique_ptr<RecordWriter>> WriterOf(const ExportArgs& flags) {
  const Format format = FormatNamed(flags.format);
  if (flags.connection.json && format != Format::kJson && format != Format::kHudV3) {
    return absl::InvalidArgumentError("--json: goes only with --format json or hud-v3");
  }
  if (flags.kind.empty()) return MakeWriter(format, RowKind::kBoth);
  if (format != Format::kPytorchCsv && format != Format::kHudV3) {
    return absl::InvalidArgumentError("--kind: goes only with --format pytorch-csv or hud-v3");
  }
  return MakeWriter(format,
                    flags.kind == "accuracy" ? RowKind::kAccuracyOnly : RowKind::kPerformanceOnly);
}

absl::Status Prescan(Connection& connection, const v1::QueryResultsRequest& request,
                     RecordWriter& writer, bool& any) {
  return ForEachPage(connection, request, 0, [&](const v1::QueryResultsResponse& page) {
    for (const v1::ResultRow& row : page.rows()) writer.Prescan(row.record());
    any = any || !page.rows().empty();
    return absl::OkStatus();
  });
}

absl::StatusOr<Exit> Export(const ExportArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto writer, WriterOf(flags));
  ABSL_ASSIGN_OR_RETURN(v1::QueryResultsRequest request,
                        flags.results.Read(flags.connection.project));
  request.set_oldest_first(true);
  request.set_only_valid(true);
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  bool any = !writer->needs_prescan();
  if (writer->needs_prescan()) {
    ABSL_RETURN_IF_ERROR(Prescan(*connection, request, *writer, any));
  }

  // Nothing is printed before the first answer, so a refused query leaves no partial file.
  std::string text = writer->Begin();
  uint64_t results = 0;
  uint64_t left_out = 0;
  const auto write = [&](const v1::QueryResultsResponse& page) {
    for (const v1::ResultRow& row : page.rows()) {
      const std::string lines = writer->Row(row.record());
      ++results;
      if (lines.empty()) ++left_out;
      text += lines;
    }
    Print(text);
    text.clear();
    return std::ferror(stdout) == 0
               ? absl::OkStatus()
               : absl::DataLossError("the output could not be written in full");
  };
  if (any) {
    ABSL_RETURN_IF_ERROR(ForEachPage(*connection, request, 0, write));
  }
  Print(text + writer->End());
  if (results == 0) PrintMessage("no results match");
  if (left_out > 0) {
    PrintMessage(absl::StrCat(
        "left out ", Counted(left_out, "result"), " with no ",
        flags.kind.empty() ? "figure that this format holds" : flags.kind + " figures"));
  }
  return Exit::kSuccess;
}

}  // namespace

Command AddExport(CLI::App& app) {
  CLI::App& parser = AddParser(
      app, "export", "Write results for PyTorch's scripts, its dashboard or a spreadsheet",
      "tandem export --format pytorch-csv --kind accuracy --commit HEAD --backend inductor\n"
      "tandem export --format csv --since 2026-01-01 > results.csv");
  const auto flags = std::make_shared<ExportArgs>();
  AddOption(parser, "--format", flags->format, "",
            "The output format. csv and json keep the most detail")
      ->required()
      ->check(CLI::IsMember(
          std::vector<std::string>(kFormatNames.begin(), kFormatNames.begin() + kWritableFormats)));
  AddChoiceOption(parser, "--kind", flags->kind, "", {"accuracy", "performance"},
                  "Write only this kind of row, for pytorch-csv or hud-v3");
  flags->results.AddTo(parser);
  return MakeClientCommand(parser, flags, Export);
}

}  // namespace tandem
