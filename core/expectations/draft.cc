#include "core/expectations/draft.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/str_replace.h"
#include "boost/nowide/utf/convert.hpp"
#include "core/formats/text_source.h"

namespace tandem::expectations {
namespace {

constexpr std::string_view kLittleEndianMark = "\xff\xfe";
constexpr std::string_view kBigEndianMark = "\xfe\xff";

std::string FromUtf16(std::string_view bytes, size_t high) {
  std::u16string units;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(bytes[i + high]) << 8 |
                                   static_cast<uint8_t>(bytes[i + 1 - high]));
  }
  return boost::nowide::utf::convert_string<char>(units);
}

std::string ToUtf16(const std::string& text, size_t high) {
  std::string bytes;
  for (const char16_t unit : boost::nowide::utf::convert_string<char16_t>(text)) {
    bytes += static_cast<char>(high == 0 ? unit >> 8 : unit);
    bytes += static_cast<char>(high == 0 ? unit : unit >> 8);
  }
  return bytes;
}

}  // namespace

Draft::Draft(std::string_view bytes) {
  for (const std::string_view mark : {kByteOrderMark, kLittleEndianMark, kBigEndianMark}) {
    if (bytes.starts_with(mark)) mark_ = mark;
  }
  bytes.remove_prefix(mark_.size());
  const std::string decoded =
      mark_.size() == 2 ? FromUtf16(bytes, mark_ == kBigEndianMark ? 0 : 1) : std::string(bytes);
  for (std::string_view rest = decoded; !rest.empty();) {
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

size_t Draft::LineStart(size_t position) const {
  return position == 0 ? 0 : text_.rfind('\n', position - 1) + 1;
}

size_t Draft::LineEnd(size_t position) const {
  return position < text_.size() ? text_.find('\n', position) + 1 : text_.size();
}

size_t Draft::StartOfLine(size_t line) const {
  return line - 1 < line_starts_.size() ? line_starts_[line - 1] : text_.size();
}

void Draft::Replace(size_t begin, size_t end, std::string_view replacement) {
  changes_.push_back({std::min(begin, text_.size()), std::min(end, text_.size()),
                      absl::StrReplaceAll(replacement, {{"\n", usual_line_end_}})});
}

std::string Draft::Original(size_t begin, size_t end) const {
  std::string original;
  size_t line = std::ranges::upper_bound(line_starts_, begin) - line_starts_.begin() - 1;
  for (size_t i = begin; i < end; ++i) {
    original += text_[i] == '\n' ? line_ends_[line++] : std::string_view(&text_[i], 1);
  }
  return original;
}

std::string Draft::Bytes() const {
  std::vector<Change> changes = changes_;
  std::ranges::stable_sort(changes, {}, &Change::begin);
  std::string changed;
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
  return mark_ + (mark_.size() == 2 ? ToUtf16(changed, mark_ == kBigEndianMark ? 0 : 1) : changed);
}

}  // namespace tandem::expectations
