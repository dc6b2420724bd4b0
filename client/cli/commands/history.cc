#include <algorithm>
#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/connection.h"
#include "client/cli/git.h"
#include "client/cli/job_json.h"
#include "client/cli/output.h"
#include "client/cli/report.h"
#include "core/vocabulary.h"

namespace tandem {
namespace {

constexpr uint32_t kDefaultLimit = 100;

struct Flags {
  std::string commit;
  std::string model;
  std::string backend;
  std::string dtype;
  std::string diagnostic;
  uint32_t limit = kDefaultLimit;
  ConnectionFlags connection;
};

absl::StatusOr<std::vector<v1::Job>> ListPages(Connection& connection,
                                               v1::ListResultsRequest request, uint32_t limit) {
  std::vector<v1::Job> results;
  do {
    if (limit > 0) request.set_page_size(limit - results.size());
    ABSL_ASSIGN_OR_RETURN(const v1::ListResultsResponse page, connection.ListResults(request));
    results.insert(results.end(), page.results().begin(), page.results().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty() && (limit == 0 || results.size() < limit));
  if (!request.page_token().empty())
    Say(absl::StrCat("these are the newest ", limit, "; --limit 0 gives all"));
  return results;
}

absl::StatusOr<std::vector<v1::Job>> FindResults(const Flags& flags, const std::stop_token& stop) {
  v1::ListResultsRequest request;
  request.set_project(flags.connection.project);
  request.set_commit(flags.commit);
  request.set_model(flags.model);
  request.set_backend(flags.backend);
  request.set_diagnostic(flags.diagnostic);
  if (!flags.dtype.empty()) {
    ABSL_ASSIGN_OR_RETURN(*request.mutable_dtype(), ParseDtype(flags.dtype));
  }
  const auto connection = Connection::Open(flags.connection, Connection::IfMissing::kFail, stop);
  if (absl::IsNotFound(connection.status())) {
    Say(connection.status().message());
    return std::vector<v1::Job>();
  }
  ABSL_RETURN_IF_ERROR(connection.status());
  ABSL_ASSIGN_OR_RETURN(std::vector<v1::Job> results,
                        ListPages(**connection, request, flags.limit));
  if (!results.empty() || flags.commit.empty()) return results;
  // It may be a name such as HEAD~1.
  const std::optional<v1::Commit> commit = FindCommit(flags.commit);
  if (!commit) return results;
  request.set_commit(commit->id());
  return ListPages(**connection, request, flags.limit);
}

absl::StatusOr<Exit> ShowHistory(const Flags& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<v1::Job> results, FindResults(flags, stop));
  Print(flags.connection.json ? Dump({{"results", ToJson(results)}}) : HistoryReport(results));
  return Exit::kFine;
}

}  // namespace

Command AddHistory(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "history", "List stored results, newest commit first",
                "tandem history --commit HEAD\n"
                "tandem history --model timm/resnet18 --backend inductor --limit 0 --json");
  const auto flags = std::make_shared<Flags>();
  parser.add_option("--commit", flags->commit, "An id, a unique prefix, or a name that git knows")
      ->type_name("SHA")
      ->check(Utf8());
  parser.add_option("--model", flags->model, "As the batch spelt it")
      ->type_name("NAME")
      ->check(Utf8());
  parser.add_option("--backend", flags->backend, "As reports name it")
      ->type_name("NAME")
      ->check(Utf8());
  parser.add_option("--dtype", flags->dtype, "float32, bfloat16, float16 or amp")
      ->type_name("NAME");
  parser
      .add_option("--diagnostic", flags->diagnostic,
                  "Only results with a compiler event whose kind (graph_break, "
                  "recompile, cudagraph_skip, cudagraph_partition), reason or file holds this")
      ->type_name("TEXT")
      ->check(Utf8());
  parser.add_option("--limit", flags->limit, "0 is all")->type_name("N")->capture_default_str();
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return ShowHistory(*flags, stop); }};
}

}  // namespace tandem
