// Queries the history, and resolves git's names for commits on the way.

#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/connection/connection.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Opens a connection. If the database is missing, says so on standard error and returns null.
absl::StatusOr<std::unique_ptr<Connection>> OpenIfAnyHistory(const ConnectionFlags& flags,
                                                             const std::stop_token& stop);

// Replaces each name that git knows, such as HEAD~1 or the ends of main..HEAD, with its id. Returns
// whether any name changed. Queries try the typed name first: any text may be a stored commit's id.
bool ExpandGitNames(const std::vector<std::string*>& names);

// Calls `call`, and calls it again with the names expanded if the first answer is NOT_FOUND.
template <typename Call>
auto RetryWithGitNames(const std::vector<std::string*>& names, const Call& call) {
  auto answer = call();
  if (absl::IsNotFound(answer.status()) && ExpandGitNames(names)) answer = call();
  return answer;
}

// Calls `on_page` for each page, and at least once. A `limit` of 0 reads all rows.
absl::Status ForEachPage(Connection& connection, v1::QueryResultsRequest request, uint32_t limit,
                         absl::FunctionRef<absl::Status(const v1::QueryResultsResponse&)> on_page);

}  // namespace tandem
