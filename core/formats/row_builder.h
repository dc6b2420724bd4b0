// Builds a Record from the cells of a row, whatever kind of file the row came from.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/dates.h"
#include "core/formats/layout.h"
#include "core/formats/numbers.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Tells how a file writes numbers and dates. RowBuilder asks only about an ambiguous cell, because
// the answer may take a pass over the whole file.
class FileConventions {
 public:
  virtual ~FileConventions() = default;
  virtual DecimalMark decimal_mark() { return DecimalMark::kPoint; }
  virtual DateOrder date_order() { return DateOrder::kUnknown; }
};

class RowBuilder {
 public:
  RowBuilder(v1::Record labels, FileConventions& conventions);

  void Start(std::string_view method);
  // Adds one cell to the row. An error names the column and the cause.
  absl::Status Add(const ColumnSpec& spec, std::string_view cell);
  // Checks and completes the record. Returns false if the row only says that a value is missing.
  absl::StatusOr<bool> Finish();

  v1::Record& record() { return record_; }

 private:
  absl::StatusOr<double> Number(const ColumnSpec& spec, std::string_view cell);
  absl::Status AddNumber(const ColumnSpec& spec, std::string_view cell);
  absl::Status SetFigure(const ColumnSpec& spec, double value);
  absl::Status SetLabel(const ColumnSpec& spec, std::string_view cell);
  absl::Status SetCommitTime(std::string_view cell);
  absl::Status SetAccuracy(std::string_view cell);
  absl::Status AddObject(const ColumnSpec& spec, std::string_view json);
  void SetBatchSize(std::string_view cell);
  void Keep(std::string_view name, std::string_view cell);
  void DropPlaceholders();
  absl::Status CheckInterval();

  const v1::Record labels_;
  FileConventions& conventions_;
  v1::Record record_;
  // The total size of the row's names and cells so far.
  size_t bytes_ = 0;
  // The row has a figure, or a word for how the run ended.
  bool has_result_ = false;
  bool has_value_column_ = false;
  std::string metric_name_;
  std::string metric_value_;
  // These cache the latest date and metric, which consecutive rows tend to repeat.
  std::string last_date_;
  int64_t last_time_ = 0;
  ColumnSpec last_metric_;
};

}  // namespace tandem
