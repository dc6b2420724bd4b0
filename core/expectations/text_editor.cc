#include "core/expectations/text_editor.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "core/formats/text_source.h"

namespace tandem::expectations {

TextEditor::TextEditor(std::string_view bytes) : utf16_(Utf16ByteOrder(bytes)) {
  const std::string decoded = utf16_ ? FromUtf16(bytes, *utf16_) : std::string(bytes);
  if (decoded.starts_with(kByteOrderMark)) byte_order_mark_ = kByteOrderMark;
  for (std::string_view rest = std::string_view(decoded).substr(byte_order_mark_.size());
       !rest.empty();) {
    const size_t length = std::min(rest.find_first_of("\r\n"), rest.size());
    line_starts_.push_back(text_.size());
    text_.append(rest.substr(0, length)).push_back('\n');
    rest.remove_prefix(length);
    lacks_last_line_end_ = rest.empty();
    std::string_view line_end = usual_line_end_;
    for (const std::string_view known : {"\n", "\r", "\r\n"}) {
      if (rest.starts_with(known)) line_end = known;
    }
    if (line_ends_.empty()) usual_line_end_ = line_end;
    line_ends_.push_back(line_end);
    rest.remove_prefix(std::min(line_end.size(), rest.size()));
  }
}

size_t TextEditor::LineStart(size_t position) const {
  return position == 0 ? 0 : text_.rfind('\n', position - 1) + 1;
}

size_t TextEditor::LineEnd(size_t position) const {
  return position < text_.size() ? text_.find('\n', position) + 1 : text_.size();
}

size_t TextEditor::StartOfLine(size_t line) const {
  return line - 1 < line_starts_.size() ? line_starts_[line - 1] : text_.size();
}

void TextEditor::Replace(size_t begin, size_t end, std::string_view replacement) {
  changes_.push_back({std::min(begin, text_.size()), std::min(end, text_.size()),
                      absl::StrReplaceAll(replacement, {{"\n", usual_line_end_}})});
}

std::string TextEditor::Original(size_t begin, size_t end) const {
  std::string original;
  size_t line = std::ranges::upper_bound(line_starts_, begin) - line_starts_.begin() - 1;
  for (size_t i = begin; i < end; ++i) {
    original += text_[i] == '\n' ? line_ends_[line++] : std::string_view(&text_[i], 1);
  }
  return original;
}

std::string TextEditor::Bytes() const {
  std::vector<Change> changes = changes_;
  std::ranges::stable_sort(changes, {}, &Change::begin);
  std::string changed(byte_order_mark_);
  size_t done = 0;
  for (const Change& change : changes) {
    changed += Original(done, change.begin);
    changed += change.replacement;
    done = std::max({done, change.begin, change.end});
  }
  changed += Original(done, text_.size());
  if (lacks_last_line_end_) {
    if (changed.ends_with('\n')) changed.pop_back();
    if (changed.ends_with('\r')) changed.pop_back();
  }
  return utf16_ ? ToUtf16(changed, *utf16_) : changed;
}

}  // namespace tandem::expectations
