#include "client/cli/connection/query.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/output.h"
#include "client/cli/sources/git.h"
#include "tandem/v1/history.grpc.pb.h"

namespace tandem {
namespace {

absl::StatusOr<v1::QueryResultsResponse> Query(Connection& connection,
                                               const v1::QueryResultsRequest& request) {
  return CallCoordinator(connection, &v1::HistoryService::Stub::QueryResults, request);
}

absl::StatusOr<v1::QueryResultsResponse> FirstPage(Connection& connection,
                                                   v1::QueryResultsRequest& request) {
  absl::StatusOr<v1::QueryResultsResponse> page = Query(connection, request);
  std::string& commit = *request.mutable_commits()->mutable_commit();
  if (commit.empty() || (page.ok() ? !page->rows().empty() : !absl::IsNotFound(page.status()))) {
    return page;
  }
  const bool expanded = ExpandGitNames({&commit});
  for (std::string& ancestor : FirstParents(commit)) request.add_ancestors(std::move(ancestor));
  return expanded || !request.ancestors().empty() ? Query(connection, request) : page;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> OpenIfAnyHistory(const ConnectionFlags& flags,
                                                             const std::stop_token& stop) {
  auto connection = Connection::Open(flags, stop);
  if (!absl::IsNotFound(connection.status())) return connection;
  PrintMessage(connection.status().message());
  return nullptr;
}

bool ExpandGitNames(const std::vector<std::string*>& names) {
  bool expanded = false;
  for (std::string* name : names) {
    std::vector<std::string> ends = absl::StrSplit(*name, absl::MaxSplits("..", 1));
    for (std::string& end : ends) {
      const std::string id = end.empty() ? "" : ResolveRevision(end);
      if (id.empty() || id == end) continue;
      end = id;
      expanded = true;
    }
    *name = absl::StrJoin(ends, "..");
  }
  return expanded;
}

absl::Status ForEachPage(Connection& connection, v1::QueryResultsRequest request, uint32_t limit,
                         absl::FunctionRef<absl::Status(const v1::QueryResultsResponse&)> on_page) {
  request.set_page_size(limit);
  ABSL_ASSIGN_OR_RETURN(v1::QueryResultsResponse page, FirstPage(connection, request));
  if (!page.nearest_ancestor().empty()) {
    PrintMessage(absl::StrCat("commit ", request.commits().commit(),
                              " has no matching results; its nearest ancestor with results is ",
                              page.nearest_ancestor()));
  }
  while (true) {
    ABSL_RETURN_IF_ERROR(on_page(page));
    if (page.next_page_token().empty()) return absl::OkStatus();
    if (limit > 0) {
      request.set_page_size(request.page_size() - page.rows_size());
      if (request.page_size() == 0) break;
    }
    request.set_page_token(page.next_page_token());
    ABSL_ASSIGN_OR_RETURN(page, Query(connection, request));
  }
  PrintMessage(absl::StrCat("only the ", request.oldest_first() ? "oldest " : "newest ", limit,
                            " results are shown; --limit 0 gives all"));
  return absl::OkStatus();
}

}  // namespace tandem
