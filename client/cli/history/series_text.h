// What history's reports have in common.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/json.h"
#include "client/cli/table.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// To be merged into a row.
Json ToJson(const v1::Series& series);
Json ToJson(const v1::ConditionChange& change);

// A table whose first columns name each row's series. They leave out what all rows share, but for
// the model and the backend.
class SeriesTable {
 public:
  explicit SeriesTable(std::vector<Table::Column> columns) : columns_(std::move(columns)) {}

  void AddRow(const v1::Series& series, const std::vector<std::string>& cells);
  // Empty without rows.
  std::string ToString() const;

 private:
  std::vector<Table::Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

// In the metric's own unit.
std::string FormatFigure(std::string_view metric, double value);

// "12.0 ms → 13.1 ms".
std::string FormatMove(std::string_view metric, double before, double after);

// "+9.2%".
std::string FormatPercent(double percent);

// "driver 550 → 560".
std::string FormatCondition(const v1::ConditionChange& change);

// Its short id and its subject.
std::string FormatCommit(const v1::Commit& commit);

}  // namespace tandem
