// Reads a file of results in any format that tandem knows. Memory does not grow with the file.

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
  // The format that the file must have, or nullopt to accept any format.
  std::optional<Format> format;
  // Defaults for the labels that a row lacks; see labels.h.
  v1::Record labels;
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
};

struct ReadSummary {
  Format format = Format::kSeries;
  uint64_t rows = 0;
  // The number of rows and records that hold no value.
  uint64_t skipped = 0;
};

// Receives each record, and may move the record's content away.
using RecordSink = absl::FunctionRef<absl::Status(v1::Record&)>;

// Passes each record to `sink`. `bytes` must be seekable. Bad input gives INVALID_ARGUMENT, with
// the line and the cause.
absl::StatusOr<ReadSummary> ReadRecords(std::istream& bytes, const ReadOptions& options,
                                        RecordSink sink);

// The parts of ReadRecords, declared here for the files of this folder.
absl::StatusOr<ReadSummary> ReadTable(std::istream& bytes, const ReadOptions& options,
                                      RecordSink sink);
absl::StatusOr<ReadSummary> ReadJson(std::istream& bytes, const ReadOptions& options,
                                     RecordSink sink);
absl::Status CheckFormat(Format found, const ReadOptions& options);

}  // namespace tandem
