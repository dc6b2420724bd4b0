#include "client/cli/command.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "core/text.h"

namespace tandem {

CLI::App& AddParser(CLI::App& app, const std::string& name, const std::string& summary,
                    std::string_view examples) {
  CLI::App& parser = *app.add_subcommand(name, summary);
  parser.footer("Examples:\n  " + absl::StrReplaceAll(examples, {{"\n", "\n  "}}));
  return parser;
}

void AddConnectionFlags(CLI::App& parser, ConnectionFlags& flags) {
  const std::string group = "Connection and output";
  CLI::Option* server =
      parser.add_option("--server", flags.server, "A coordinator. Default: $TANDEM_SERVER")
          ->type_name("HOST:PORT")
          ->group(group);
  parser
      .add_option(
          "--db", flags.database,
          "Work on this database, without a server. Default: ~/.local/share/tandem/tandem.db")
      ->type_name("FILE")
      ->excludes(server)
      ->check([](const std::string& path) { return path.empty() ? "is empty" : ""; })
      ->group(group);
  parser.add_option("--project", flags.project, "Keeps unrelated histories apart")
      ->type_name("NAME")
      ->check(Utf8())
      ->group(group);
  parser.add_flag("--json", flags.json, "Print one JSON document")->group(group);
  flags.credentials.AddTo(parser);
}

void AddBatchId(CLI::App& parser, std::string& batch_id) {
  parser.add_option("BATCH_ID", batch_id, "As submit printed it")->required()->check(Utf8());
}

void AddJobId(CLI::App& parser, std::string& job_id) {
  parser.add_option("JOB_ID", job_id, "As a report shows it")->required()->check(Utf8());
}

CLI::Validator Between(double least, double most) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = absl::SimpleAtod(text, &value) && value >= least && value <= most;
            return fits ? ""
                        : absl::StrFormat("'%s' is not a number from %.10g to %.10g", text, least,
                                          most);
          },
          ""};
}

CLI::Validator Utf8() {
  return {[](const std::string& text) { return IsValidUtf8(text) ? "" : "is not UTF-8 text"; }, ""};
}

}  // namespace tandem
