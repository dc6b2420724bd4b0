// What each column of a table means.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/formats/format.h"
#include "google/protobuf/descriptor.h"

namespace tandem {

struct Meaning {
  enum class Role {
    // Kept as text, in Record.columns.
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
  // In lower case, but for a metric that its row names. Empty for a column with no heading.
  std::string name;
  const google::protobuf::FieldDescriptor* field = nullptr;
  double scale = 1;

  bool IsNumeric() const {
    return role == Role::kFigure || role == Role::kMetric || role == Role::kMetricValue;
  }
};

struct Layout {
  Format format = Format::kSeries;
  // Record.method, unless the rows say it.
  std::string method;
  std::vector<Meaning> columns;
};

// Absent if the cells are no header of a known format.
std::optional<Layout> LayoutOfHeader(std::span<const std::string> cells);

// Instruction counts have no header. Absent if the cells are no row of them.
std::optional<Layout> LayoutOfBareRow(std::span<const std::string> cells);

// What a heading means in a format.
Meaning MeaningOf(std::string_view heading, Format format);

// One of Record's own figures if the name is that of one, or else a metric.
Meaning MeaningOfMetric(std::string_view name);

}  // namespace tandem
