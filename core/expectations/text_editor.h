// Edits a text file in memory, and keeps its encoding, its line ends and every unchanged byte.

#pragma once

#include <bit>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tandem::expectations {

class TextEditor {
 public:
  explicit TextEditor(std::string_view bytes);

  // Returns the unedited text, in UTF-8 without a byte-order mark. Every line ends in '\n'.
  const std::string& text() const { return text_; }

  // Positions are offsets into text(), and may lie beyond its end.
  char At(size_t position) const { return position < text_.size() ? text_[position] : '\0'; }
  size_t LineStart(size_t position) const;
  // Returns the position after the line's '\n'.
  size_t LineEnd(size_t position) const;
  // `line` counts from 1.
  size_t StartOfLine(size_t line) const;

  // Records an edit without changing text(). Insertions at one position keep their order.
  void Replace(size_t begin, size_t end, std::string_view replacement);
  void Insert(size_t position, std::string_view added) { Replace(position, position, added); }
  void Erase(size_t begin, size_t end) { Replace(begin, end, ""); }

  // Returns the edited file, in its own encoding and line ends.
  std::string Bytes() const;

 private:
  struct Change {
    size_t begin;
    size_t end;
    std::string replacement;
  };

  // Returns a part of text(), with the line ends that the file has there.
  std::string Original(size_t begin, size_t end) const;

  std::optional<std::endian> utf16_;
  std::string_view byte_order_mark_;
  std::string text_;
  std::vector<size_t> line_starts_;
  std::vector<std::string_view> line_ends_;
  std::string_view usual_line_end_ = "\n";
  bool lacks_last_line_end_ = false;
  std::vector<Change> changes_;
};

}  // namespace tandem::expectations
