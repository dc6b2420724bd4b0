#pragma once

#include <string>
#include <vector>

namespace tandem {

// Text in aligned columns. Cells are escaped, and a column whose cells are all empty is left out.
class Table {
 public:
  struct Column {
    std::string title;
    bool right_aligned = false;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void AddRow(std::vector<std::string> cells);
  std::string ToString() const;
  std::string ToMarkdown() const;

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tandem
