#include "core/formats/reader.h"

#include <istream>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/text_source.h"

namespace tandem {
namespace {

// Looks past an opening bracket, because a table's title may begin with a bracket too.
bool BeginsAsJson(std::string_view text) {
  if (absl::ConsumePrefix(&text, "[")) text = absl::StripLeadingAsciiWhitespace(text);
  return text.empty() || text[0] == '{' || text[0] == '[' || text[0] == ']';
}

}  // namespace

absl::StatusOr<ReadSummary> ReadRecords(std::istream& bytes, const ReadOptions& options,
                                        RecordSink sink) {
  TextSource text(bytes);
  while (text.Peek() != TextSource::kEnd && absl::ascii_isspace(text.Peek())) text.Take();
  const std::string_view start = text.Ahead();
  if (start.empty()) {
    ABSL_RETURN_IF_ERROR(text.Finish());
    return absl::InvalidArgumentError("the file is empty");
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x1f\x8b")) {
    return absl::InvalidArgumentError(
        "this is a workbook or a compressed file; unpack it, or save it as CSV");
  }
  const bool json =
      BeginsAsJson(start) || options.format == Format::kHudV3 || options.format == Format::kJson;
  return json ? ReadJson(bytes, options, sink) : ReadTable(bytes, options, sink);
}

absl::Status CheckFormat(Format found, const ReadOptions& options) {
  if (!options.format || options.format == found) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the format is ", FormatName(found), ", not ",
                                                 FormatName(*options.format),
                                                 "; change or remove --format"));
}

}  // namespace tandem
