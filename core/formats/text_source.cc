#include "core/formats/text_source.h"

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "boost/endian/conversion.hpp"
#include "boost/nowide/utf/convert.hpp"
#include "core/text/text.h"

namespace tandem {
namespace {

constexpr size_t kPieceBytes = 1 << 16;

void SwapBytes(std::u16string& units) {
  for (char16_t& unit : units) boost::endian::endian_reverse_inplace(unit);
}

}  // namespace

absl::Status ErrorAt(uint64_t line, std::string_view cause) {
  constexpr size_t kShownAtEachEnd = 200;
  const std::string shown = cause.size() <= 2 * kShownAtEachEnd
                                ? std::string(cause)
                                : absl::StrCat(cause.substr(0, kShownAtEachEnd), "...",
                                               cause.substr(cause.size() - kShownAtEachEnd));
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", Printable(shown)));
}

std::optional<std::endian> Utf16ByteOrder(std::string_view bytes) {
  if (bytes.size() < 2) return std::nullopt;
  // Every format begins with an ASCII character, so UTF-16 shows even without a byte-order mark.
  if (bytes.starts_with("\xfe\xff") || bytes[0] == 0) return std::endian::big;
  if (bytes.starts_with("\xff\xfe") || bytes[1] == 0) return std::endian::little;
  return std::nullopt;
}

std::string FromUtf16(std::string_view bytes, std::endian order) {
  std::u16string units(bytes.size() / 2, 0);
  bytes.copy(reinterpret_cast<char*>(units.data()), 2 * units.size());
  if (order != std::endian::native) SwapBytes(units);
  return boost::nowide::utf::convert_string<char>(units);
}

std::string ToUtf16(std::string_view text, std::endian order) {
  std::u16string units = boost::nowide::utf::convert_string<char16_t>(text.begin(), text.end());
  if (order != std::endian::native) SwapBytes(units);
  return {reinterpret_cast<const char*>(units.data()), 2 * units.size()};
}

TextSource::TextSource(std::istream& bytes) : bytes_(bytes) {
  if (Ahead().starts_with(kByteOrderMark)) Skip(kByteOrderMark.size());
}

void TextSource::Fill() {
  std::string piece(kPieceBytes, '\0');
  bytes_.clear();
  piece.resize(bytes_.seekg(offset_).read(piece.data(), kPieceBytes).gcount());
  if (bytes_.fail() && !bytes_.eof()) failure_ = "the rest of the file could not be read";
  at_end_ = piece.size() < kPieceBytes;
  if (offset_ == 0) utf16_ = Utf16ByteOrder(piece);
  if (utf16_ && piece.size() % 2 != 0) failure_ = "the file ends inside a UTF-16 character";
  // Leave the first half of a surrogate pair for the next piece.
  if (utf16_ && !at_end_ && (piece.end()[utf16_ == std::endian::big ? -2 : -1] & 0xfc) == 0xd8) {
    piece.resize(kPieceBytes - 2);
  }
  offset_ += std::ssize(piece);
  if (utf16_) piece = FromUtf16(piece, *utf16_);

  if (after_return_ && piece.starts_with('\n')) piece.erase(0, 1);
  after_return_ = piece.ends_with('\r');
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &piece);
  text_.erase(0, std::exchange(next_, 0)).append(piece);
}

absl::Status TextSource::Finish() const {
  return failure_.empty() ? absl::OkStatus() : ErrorAt(line_, failure_);
}

}  // namespace tandem
