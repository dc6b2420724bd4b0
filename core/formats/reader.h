// Reads a file of results in any format that tandem knows, in memory that does not grow with it.

#pragma once

#include <cstdint>
#include <istream>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/formats/dates.h"
#include "core/formats/format.h"
#include "core/formats/numbers.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

struct ReadOptions {
  // Absent for any.
  std::optional<Format> format;
  // For what the rows leave unsaid; see labels.h.
  v1::Record labels;
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
};

struct ReadSummary {
  Format format = Format::kSeries;
  uint64_t rows = 0;
  // Rows and records that hold no value.
  uint64_t skipped = 0;
};

// It may take the record's content.
using RecordSink = absl::FunctionRef<absl::Status(v1::Record&)>;

// `bytes` must be able to seek. Bad input is INVALID_ARGUMENT, with its line and cause.
absl::StatusOr<ReadSummary> ReadRecords(std::istream& bytes, const ReadOptions& options,
                                        RecordSink sink);

// For reader.cc.
absl::StatusOr<ReadSummary> ReadTable(std::istream& bytes, const ReadOptions& options,
                                      RecordSink sink);
absl::StatusOr<ReadSummary> ReadJson(std::istream& bytes, const ReadOptions& options,
                                     RecordSink sink);
absl::Status CheckFormat(Format found, const ReadOptions& options);

}  // namespace tandem
