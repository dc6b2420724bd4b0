#include "core/formats/text_source.h"

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/nowide/utf/convert.hpp"
#include "core/text/text.h"

namespace tandem {
namespace {

constexpr size_t kPieceBytes = 1 << 16;

}  // namespace

absl::Status ErrorAt(uint64_t line, std::string_view cause) {
  constexpr size_t kShownAtEachEnd = 200;
  const std::string shown = cause.size() <= 2 * kShownAtEachEnd
                                ? std::string(cause)
                                : absl::StrCat(cause.substr(0, kShownAtEachEnd), "...",
                                               cause.substr(cause.size() - kShownAtEachEnd));
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", Printable(shown)));
}

TextSource::TextSource(std::istream& bytes) : bytes_(bytes) {
  // Every format begins with an ASCII character, so UTF-16 shows even without its mark.
  const std::string start = Read(2);
  offset_ = 0;
  if (start.size() == 2 && (start == "\xff\xfe" || start[1] == 0))
    encoding_ = Encoding::kUtf16Little;
  if (start.size() == 2 && (start == "\xfe\xff" || start[0] == 0)) encoding_ = Encoding::kUtf16Big;
  if (Ahead().starts_with(kByteOrderMark)) Skip(kByteOrderMark.size());
}

std::string TextSource::Read(size_t count) {
  std::string piece(count, '\0');
  bytes_.clear();
  bytes_.seekg(offset_).read(piece.data(), static_cast<std::streamsize>(count));
  if (bytes_.fail() && !bytes_.eof()) failure_ = "the file could not be read further";
  piece.resize(static_cast<size_t>(bytes_.gcount()));
  offset_ += bytes_.gcount();
  return piece;
}

std::string TextSource::ReadUtf16() {
  const std::string piece = Read(kPieceBytes);
  if (piece.size() % 2 != 0) failure_ = "the file ends within a UTF-16 character";
  const size_t high = encoding_ == Encoding::kUtf16Big ? 0 : 1;
  std::u16string units;
  for (size_t i = 0; i + 1 < piece.size(); i += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(piece[i + high]) << 8 |
                                   static_cast<uint8_t>(piece[i + 1 - high]));
  }
  // The first half of a surrogate pair waits for the next piece.
  if (piece.size() == kPieceBytes && (units.back() & 0xfc00) == 0xd800) {
    units.pop_back();
    offset_ -= 2;
  }
  return boost::nowide::utf::convert_string<char>(units);
}

void TextSource::Fill() {
  text_ = encoding_ == Encoding::kUtf8 ? Read(kPieceBytes) : ReadUtf16();
  const bool split_line_end = after_return_ && text_.starts_with('\n');
  next_ = split_line_end ? 1 : 0;
  after_return_ = text_.ends_with('\r');
  if (text_.find('\r') != std::string::npos) {
    absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text_);
  }
}

absl::Status TextSource::Finish() const {
  return failure_.empty() ? absl::OkStatus() : ErrorAt(line_, failure_);
}

}  // namespace tandem
