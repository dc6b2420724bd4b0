// Makes a Record from the cells of a row, whatever kind of file they came from.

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

// Settles ambiguous cells. It is asked only when there is one, as answering may take a pass over
// the file.
class Conventions {
 public:
  virtual ~Conventions() = default;
  virtual DecimalMark decimal_mark() { return DecimalMark::kPoint; }
  virtual DateOrder date_order() { return DateOrder::kUnknown; }
};

class RowBuilder {
 public:
  RowBuilder(v1::Record labels, Conventions& conventions);

  void Start(std::string_view method);
  // An error names the column and the cause.
  absl::Status Add(const Meaning& meaning, std::string_view cell);
  // False if the row only says that a value is missing.
  absl::StatusOr<bool> Finish();

  v1::Record& record() { return record_; }

 private:
  absl::StatusOr<double> Number(const Meaning& meaning, std::string_view cell);
  absl::Status AddNumber(const Meaning& meaning, std::string_view cell);
  absl::Status SetFigure(const Meaning& meaning, double value);
  absl::Status SetLabel(const Meaning& meaning, std::string_view cell);
  absl::Status SetCommitTime(std::string_view cell);
  absl::Status SetAccuracy(std::string_view cell);
  absl::Status AddObject(const Meaning& meaning, std::string_view json);
  void SetBatchSize(std::string_view cell);
  void Keep(std::string_view name, std::string_view cell);
  void DropPlaceholders();
  absl::Status CheckInterval();

  const v1::Record labels_;
  Conventions& conventions_;
  v1::Record record_;
  // Of the row's names and cells so far.
  size_t bytes_ = 0;
  // The row had a figure, or a word for how it ended.
  bool informative_ = false;
  bool has_value_column_ = false;
  std::string metric_name_;
  std::string metric_value_;
  // Rows in a run tend to repeat these.
  std::string last_date_;
  int64_t last_time_ = 0;
  Meaning last_metric_;
};

}  // namespace tandem
