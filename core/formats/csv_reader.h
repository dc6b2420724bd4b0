// Splits delimited text into rows of cells.

#pragma once

#include <cstdint>
#include <istream>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/formats/text_source.h"

namespace tandem {

class CsvReader {
 public:
  CsvReader(std::istream& bytes, char delimiter) : text_(bytes), delimiter_(delimiter) {}

  // Moves to the next row that is not blank. Returns false at the end of the file.
  absl::StatusOr<bool> Next();

  // Returns the row's cells, without quotes, padding or formula guards.
  std::span<const std::string> cells() const { return std::span(cells_).first(count_); }
  // Returns the line on which the row begins.
  uint64_t line() const { return line_; }

 private:
  absl::Status ReadRow();
  absl::Status ReadQuoted(std::string& cell);
  void ReadPlain(std::string& cell);

  TextSource text_;
  char delimiter_;
  // The strings are reused from row to row to save allocations. The first `count_` are in use.
  std::vector<std::string> cells_;
  size_t count_ = 0;
  uint64_t line_ = 0;
};

}  // namespace tandem
