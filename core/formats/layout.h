// Recognises a table's format from its header, and maps each column to a part of a Record.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/format.h"
#include "google/protobuf/descriptor.h"

namespace tandem {

struct ColumnSpec {
  enum class Role {
    // The cell is kept as text, in Record.columns.
    kUnknown,
    // A field of Record: a label, or a number times `scale`.
    kLabel,
    kFigure,
    // An entry in Record.metrics.
    kMetric,
    kBatchSize,
    kCommitTime,
    kOutcome,
    kBackward,
    // The two columns of a table that has a row for each figure.
    kMetricName,
    kMetricValue,
    // JSON objects, in tandem's own table.
    kMetrics,
    kColumns,
  };

  Role role = Role::kUnknown;
  // The name is in lower case, unless a row supplied it as a metric's name. A column without a
  // heading has an empty name.
  std::string name;
  const google::protobuf::FieldDescriptor* field = nullptr;
  double scale = 1;

  bool IsNumeric() const {
    return role == Role::kFigure || role == Role::kMetric || role == Role::kMetricValue;
  }
};

struct Layout {
  Format format = Format::kSeries;
  // The value for Record.method, unless the rows give their own.
  std::string method;
  std::vector<ColumnSpec> columns;
};

// Returns nullopt unless the cells are the header of a known format.
std::optional<Layout> LayoutOfHeader(std::span<const std::string> cells);

// Recognises a row of instruction counts, whose files have no header. Returns nullopt otherwise.
std::optional<Layout> LayoutOfBareRow(std::span<const std::string> cells);

// Returns how to read the column with this heading in a file of this format.
ColumnSpec SpecOfHeading(std::string_view heading, Format format);

// Maps a name to the Record field of that name if there is one, and to Record.metrics otherwise.
ColumnSpec SpecOfMetric(std::string_view name);

}  // namespace tandem
