// Putting a question to the history.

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

// Null, having said so, if there is no database and thus nothing to find.
absl::StatusOr<std::unique_ptr<Connection>> OpenIfAnyHistory(const ConnectionFlags& flags,
                                                             const std::stop_token& stop);

// Replaces each name that git knows, such as HEAD~1 or the ends of main..HEAD, with its id. Returns
// whether there was one. A query tries this second, as any text may be a stored commit's id.
bool ExpandGitNames(const std::vector<std::string*>& names);

// Asks again, with the names expanded, if the first answer is NOT_FOUND.
template <typename Asker>
auto AskWithGitNames(const std::vector<std::string*>& names, const Asker& ask) {
  auto answer = ask();
  if (absl::IsNotFound(answer.status()) && ExpandGitNames(names)) answer = ask();
  return answer;
}

// There is always a first page, if only an empty one. A `limit` of 0 is all rows.
absl::Status ForEachPage(Connection& connection, v1::QueryResultsRequest request, uint32_t limit,
                         absl::FunctionRef<absl::Status(const v1::QueryResultsResponse&)> on_page);

}  // namespace tandem
