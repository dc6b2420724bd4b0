// What history's reports have in common.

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

// To be merged into a row.
Json ToJson(const v1::Series& series);

// A table whose first columns name each row's series. They leave out what all rows share, but for
// the model and the backend.
class SeriesTable {
 public:
  explicit SeriesTable(std::vector<Table::Column> columns) : columns_(std::move(columns)) {}

  void AddRow(const v1::Series& series, const std::vector<std::string>& cells);
  // The legend still names the method of a row that is left out.
  void NoteHiddenRow(const v1::Series& series) { methods_.insert(series.method()); }
  // The table, and then the legend of its methods.
  std::string ToString() const;

 private:
  std::vector<Table::Column> columns_;
  std::vector<std::vector<std::string>> rows_;
  std::set<std::string> methods_;
};

// In the metric's own unit.
std::string FormatMetric(std::string_view metric, double value);

// "12.0 ms → 13.1 ms".
std::string FormatMove(std::string_view metric, double before, double after);

// "driver 550 → 560".
std::string FormatCondition(const v1::ConditionChange& change);

// Its short id and its subject.
std::string FormatCommit(const v1::Commit& commit);

// Says what each unusual one of these values of Series.method means, and if the method changed.
std::string MethodLegend(const std::set<std::string>& names);

}  // namespace tandem
