// Reads PyTorch's tables of expected accuracy and of expected instruction counts.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/expectation.pb.h"

namespace tandem::expectations {

inline constexpr std::string_view kCallMetric = "instruction_count";
inline constexpr std::string_view kCompileMetric = "compile_time_instruction_count";

bool IsTable(std::string_view file_name);

// Returns the word that PyTorch's harness uses for a failure of this kind.
std::string AccuracyWord(v1::ErrorKind kind);

struct TableFile {
  using Cells = std::vector<std::string>;
  enum class Kind { kEmpty, kAccuracy, kCounts };
  // A table of counts has no header, so its columns have fixed positions.
  enum CountColumn : size_t { kName, kMetric, kCount, kMargin, kCountColumns };

  struct Row {
    Cells cells;
    // The expectation always has the row's line number, but may set no field.
    v1::Expectation expectation;
  };

  static absl::StatusOr<TableFile> Read(const std::string& text, const std::string& file_name);

  // Converts a row to an expectation. An error has the cause, but not the file or the line.
  absl::StatusOr<v1::Expectation> ToExpectation(const Cells& cells) const;

  std::string file_name;
  Kind kind = Kind::kEmpty;
  char delimiter = ',';
  size_t width = kCountColumns;
  size_t name_column = kName;
  std::optional<size_t> accuracy_column;
  std::optional<size_t> graph_breaks_column;
  v1::Override::Match scope;
  std::vector<Row> rows;
};

}  // namespace tandem::expectations
