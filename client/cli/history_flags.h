// The filters that queries share, and how a query is put.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "client/cli/connection.h"
#include "tandem/v1/history.pb.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

// It refuses what is not UTF-8.
void AddTextOption(CLI::App& parser, const std::string& name, std::string& value,
                   const std::string& type, const std::string& help);

// Refuses any of `others` beside `flag`. Unlike CLI11's own way, it leaves the help readable.
absl::Status CheckExcluded(const CLI::App& parser, const std::string& flag,
                           const std::vector<std::string>& others);

// --since and --until.
class PeriodFlags {
 public:
  void AddTo(CLI::App& parser, const std::string& of_what);

  struct Period {
    std::optional<int64_t> since;
    // The first moment that is left out.
    std::optional<int64_t> until;
  };
  absl::StatusOr<Period> Read() const;

 private:
  std::string since_;
  std::string until_;
};

class SeriesFlags {
 public:
  void AddTo(CLI::App& parser, bool with_branch = true);
  v1::SeriesFilter Read(const std::string& project) const;

 private:
  v1::SeriesFilter filter_;
};

class CommitFlags {
 public:
  void AddTo(CLI::App& parser);
  absl::StatusOr<v1::CommitFilter> Read() const;

 private:
  std::string commit_;
  PeriodFlags period_;
};

class ResultFlags {
 public:
  void AddTo(CLI::App& parser);
  absl::StatusOr<v1::QueryResultsRequest> Read(const std::string& project) const;

 private:
  CommitFlags commits_;
  SeriesFlags series_;
  std::string status_;
  std::string diagnostic_;
};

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
