// Formats series, metrics and commits for the history's reports.

#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "client/cli/output/message_json.h"
#include "client/cli/output/table.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Returns the fields that name a series, for merging into a row.
Json ToJson(const v1::Series& series);

// A table whose first columns name each row's series. A column in which all rows agree is hidden,
// except for the model and the backend.
class SeriesTable {
 public:
  explicit SeriesTable(std::vector<Table::Column> columns) : columns_(std::move(columns)) {}

  void AddRow(const v1::Series& series, const std::vector<std::string>& cells);
  // Adds a hidden row's method to the legend.
  void NoteHiddenRow(const v1::Series& series) { methods_.insert(series.method()); }
  // Returns the table, followed by the legend of its methods.
  std::string ToString() const;

 private:
  std::vector<Table::Column> columns_;
  std::vector<std::vector<std::string>> rows_;
  std::set<std::string> methods_;
};

// Formats a value in the metric's unit.
std::string FormatMetric(std::string_view metric, double value);

// Returns text such as "12.0 ms → 13.1 ms".
std::string FormatMove(std::string_view metric, double before, double after);

// Returns text such as "driver 550 → 560".
std::string FormatCondition(const v1::ConditionChange& change);

// Returns the commit's short id and subject.
std::string FormatCommit(const v1::Commit& commit);

// Explains the unusual values of Series.method in `names`, and warns if the method changed.
std::string MethodLegend(const std::set<std::string>& names);

}  // namespace tandem
