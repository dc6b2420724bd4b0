#include "core/formats/csv_reader.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/csv_writer.h"
#include "core/formats/text_source.h"
#include "core/text/text.h"

namespace tandem {
namespace {

constexpr size_t kMaxCells = 1 << 15;

bool IsPlainAscii(std::string_view cell) {
  return std::ranges::all_of(cell, [](unsigned char c) { return c > 0 && c < 0x80; });
}

void Trim(std::string& cell) {
  std::string_view rest = cell;
  do {
    rest = absl::StripAsciiWhitespace(rest);
  } while (absl::ConsumePrefix(&rest, "\u00a0") || absl::ConsumeSuffix(&rest, "\u00a0"));
  rest = absl::StripLeadingAsciiWhitespace(WithoutFormulaGuard(rest));
  if (rest.size() != cell.size()) cell = std::string(rest);
}

}  // namespace

absl::StatusOr<bool> CsvReader::Next() {
  while (text_.Peek() != TextSource::kEnd) {
    ABSL_RETURN_IF_ERROR(ReadRow());
    if (!std::ranges::all_of(cells(), &std::string::empty)) return true;
  }
  ABSL_RETURN_IF_ERROR(text_.Finish());
  return false;
}

absl::Status CsvReader::ReadRow() {
  line_ = text_.line();
  count_ = 0;
  size_t bytes = 0;
  do {
    if (count_ == cells_.size()) cells_.emplace_back();
    std::string& cell = cells_[count_++];
    cell.clear();
    // In files that were joined end to end, each part may start with a byte-order mark.
    if (text_.Ahead().starts_with(kByteOrderMark)) text_.Skip(kByteOrderMark.size());
    while (text_.Peek() == ' ') text_.Take();
    if (text_.Peek() == '"') {
      ABSL_RETURN_IF_ERROR(ReadQuoted(cell));
    }
    ReadPlain(cell);

    bytes += cell.size();
    if (bytes > kMaxRowBytes) return ErrorAt(line_, "the row is longer than 1 MiB");
    if (count_ > kMaxCells) {
      return ErrorAt(line_, absl::StrCat("the row has more than ", kMaxCells, " cells"));
    }
    if (!IsPlainAscii(cell)) {
      if (!IsValidUtf8(cell)) {
        return ErrorAt(line_, "this is not UTF-8 or UTF-16 text; save the file as CSV in UTF-8");
      }
      if (absl::StrContains(cell, '\0')) {
        return ErrorAt(line_, "a cell holds a null byte; save the file as CSV in UTF-8");
      }
    }
    Trim(cell);
  } while (text_.Take() == delimiter_);
  return absl::OkStatus();
}

absl::Status CsvReader::ReadQuoted(std::string& cell) {
  text_.Take();
  while (cell.size() <= kMaxRowBytes) {
    const int next = text_.Take();
    if (next == TextSource::kEnd) return ErrorAt(line_, "a quote is opened and never closed");
    if (next == '"') {
      if (text_.Peek() != '"') return absl::OkStatus();
      text_.Take();
    }
    cell += static_cast<char>(next);
  }
  return ErrorAt(line_, "a quote is opened and not closed within 1 MiB");
}

void CsvReader::ReadPlain(std::string& cell) {
  while (cell.size() <= kMaxRowBytes) {
    const std::string_view ahead = text_.Ahead();
    size_t count = 0;
    while (count < ahead.size() && ahead[count] != delimiter_ && ahead[count] != '\n') ++count;
    cell += ahead.substr(0, count);
    text_.Skip(count);
    if (count < ahead.size() || ahead.empty()) return;
  }
}

}  // namespace tandem
