#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tandem {

// Escapes text so that it cannot start a table cell, a link, a tag or a mention.
std::string EscapeMarkdown(std::string_view text);

// Lays out text in aligned columns. Cells are escaped, and a column of empty cells is left out.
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
