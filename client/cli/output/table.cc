#include "client/cli/output/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/text/text.h"

namespace tandem {

std::string EscapeMarkdown(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (absl::StrContains(R"(\`*_[]<>|~&#$!)", letter)) escaped += '\\';
    escaped += letter;
    if (letter == '@') escaped += "&#8203;";
  }
  return escaped;
}

void Table::AddRow(std::vector<std::string> cells) {
  cells.resize(columns_.size());
  for (std::string& cell : cells) cell = Printable(cell);
  rows_.push_back(std::move(cells));
}

std::string Table::ToString() const {
  std::vector<std::string> lines(rows_.size() + 1);
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    size_t width = 0;
    for (const auto& row : rows_) width = std::max(width, CharacterCount(row[i]));
    if (width == 0) continue;
    width = std::max(width, CharacterCount(column.title));
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string& cell = line == 0 ? column.title : rows_[line - 1][i];
      const std::string padding(width - CharacterCount(cell), ' ');
      absl::StrAppend(&lines[line], column.right_aligned ? padding + cell : cell + padding, "  ");
    }
  }
  std::string text;
  for (const std::string& line : lines)
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  return text;
}

std::string Table::ToMarkdown() const {
  std::vector<std::string> lines(rows_.size() + 2, "|");
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (std::ranges::all_of(rows_, [&](const auto& row) { return row[i].empty(); })) continue;
    absl::StrAppend(lines.data(), " ", EscapeMarkdown(columns_[i].title), " |");
    lines[1] += columns_[i].right_aligned ? " ---: |" : " --- |";
    for (size_t row = 0; row < rows_.size(); ++row) {
      absl::StrAppend(&lines[row + 2], " ", EscapeMarkdown(rows_[row][i]), " |");
    }
  }
  return absl::StrJoin(lines, "\n") + "\n";
}

}  // namespace tandem
