// The filter flags that the history's commands share.

#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "tandem/v1/history.pb.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

// Parses --since and --until.
class PeriodFlags {
 public:
  void AddTo(CLI::App& parser, const std::string& of_what);

  struct Period {
    std::optional<int64_t> since;
    // The end is exclusive.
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

}  // namespace tandem
