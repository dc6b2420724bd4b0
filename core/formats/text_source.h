// A file's text as UTF-8, a piece at a time.

#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tandem {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// No row or record is longer, so that a missing quote or bracket cannot use up the memory.
inline constexpr size_t kMaxRowBytes = 1 << 20;

// "line 7: CAUSE", as bad input. It is one short, printable line, whatever the cause quotes.
absl::Status ErrorAt(uint64_t line, std::string_view cause);

// Reads UTF-8 or UTF-16, and gives every kind of line end as '\n'. Each source keeps its own place,
// so several can share a stream, which must be able to seek.
class TextSource {
 public:
  static constexpr int kEnd = -1;

  explicit TextSource(std::istream& bytes);

  // What has been read ahead. Empty only at the end.
  std::string_view Ahead() {
    if (next_ == text_.size()) Fill();
    return std::string_view(text_).substr(next_);
  }
  // `count` bytes of Ahead() that hold no line end.
  void Skip(size_t count) { next_ += count; }

  int Peek() {
    const std::string_view ahead = Ahead();
    return ahead.empty() ? kEnd : static_cast<unsigned char>(ahead[0]);
  }
  int Take() {
    const int next = Peek();
    if (next != kEnd) ++next_;
    if (next == '\n') ++line_;
    return next;
  }

  // Of the next character, from 1.
  uint64_t line() const { return line_; }

  // An error if the text ended only because the rest could not be read.
  absl::Status Finish() const;

 private:
  enum class Encoding { kUtf8, kUtf16Little, kUtf16Big };

  std::string Read(size_t count);
  std::string ReadUtf16();
  void Fill();

  std::istream& bytes_;
  std::streamoff offset_ = 0;
  Encoding encoding_ = Encoding::kUtf8;
  std::string text_;
  size_t next_ = 0;
  uint64_t line_ = 1;
  bool after_return_ = false;
  std::string failure_;
};

}  // namespace tandem
