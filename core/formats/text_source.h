// Reads a file's text as UTF-8, a piece at a time.

#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace tandem {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// The limit on a row or record, so that a missing quote or bracket cannot use up the memory.
inline constexpr size_t kMaxRowBytes = 1 << 20;

// Returns INVALID_ARGUMENT with "line 7: CAUSE", shortened and escaped to one printable line.
absl::Status ErrorAt(uint64_t line, std::string_view cause);

// Returns the byte order if a file that starts with `bytes` is UTF-16, and nullopt otherwise.
std::optional<std::endian> Utf16ByteOrder(std::string_view bytes);
std::string FromUtf16(std::string_view bytes, std::endian order);
std::string ToUtf16(std::string_view text, std::endian order);

// Reads UTF-8 or UTF-16, and turns every kind of line end into '\n'. The stream must be seekable.
// Each source keeps its own position, so several sources can share one stream.
class TextSource {
 public:
  static constexpr int kEnd = -1;

  explicit TextSource(std::istream& bytes);

  // Returns the buffered text that comes next: at least kMinAheadBytes, except near the end.
  std::string_view Ahead() {
    if (text_.size() - next_ < kMinAheadBytes && !at_end_) Fill();
    return std::string_view(text_).substr(next_);
  }
  // Consumes `count` bytes of Ahead().
  void Skip(size_t count) {
    line_ += std::count(text_.data() + next_, text_.data() + next_ + count, '\n');
    next_ += count;
  }

  int Peek() {
    const std::string_view ahead = Ahead();
    return ahead.empty() ? kEnd : static_cast<unsigned char>(ahead[0]);
  }
  int Take() {
    const int next = Peek();
    if (next != kEnd) Skip(1);
    return next;
  }

  // Returns the line of the next character, counting from 1.
  uint64_t line() const { return line_; }

  // Returns an error if the text ended only because the rest could not be read.
  absl::Status Finish() const;

 private:
  static constexpr size_t kMinAheadBytes = 256;

  void Fill();

  std::istream& bytes_;
  std::streamoff offset_ = 0;
  bool at_end_ = false;
  std::optional<std::endian> utf16_;
  std::string text_;
  size_t next_ = 0;
  uint64_t line_ = 1;
  // The previous piece ended in '\r', so a '\n' that starts the next piece is the same line end.
  bool after_return_ = false;
  std::string failure_;
};

}  // namespace tandem
