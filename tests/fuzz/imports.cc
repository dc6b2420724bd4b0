// Fuzzes importing and exporting. The input is a file for `tandem import`.

#include <cmath>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "core/formats/reader.h"
#include "core/formats/writer.h"
#include "tests/fuzz/target.h"

namespace tandem {
namespace {

using Records = std::vector<v1::Record>;

absl::StatusOr<Records> Read(std::string_view text) {
  std::istringstream bytes{std::string(text)};
  Records records;
  const auto keep = [&](v1::Record& record) {
    records.push_back(record);
    return absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(const ReadSummary summary, ReadRecords(bytes, {}, keep));
  CHECK(summary.rows == records.size());
  return records;
}

std::string Write(const Records& records, Format format) {
  const auto writer = MakeWriter(format, RowKind::kBoth);
  for (const v1::Record& record : records) writer->Prescan(record);
  std::string text = writer->Begin();
  for (const v1::Record& record : records) text += writer->Row(record);
  return text + writer->End();
}

void Fuzz(std::string_view text) {
  const absl::StatusOr<Records> records = Read(text);
  if (!records.ok()) return CheckRefusal(records.status());
  for (const v1::Record& record : *records) {
    CheckCanBeSent(record);
    CHECK(!record.model().empty());
    for (const v1::Metric& metric : record.metrics()) CHECK(std::isfinite(metric.value()));
  }

  const std::string exported = Write(*records, Format::kJson);
  if (const auto saved = AsWindowsSaves(text)) {
    CHECK_EQ(Write(Read(*saved).value(), Format::kJson), exported);
  }
  CHECK_EQ(Write(Read(exported).value(), Format::kJson), exported);
  // Compare only the count: CSV loses carriage returns, and no-break spaces around a cell.
  CHECK(Read(Write(*records, Format::kCsv)).value().size() == records->size());
}

}  // namespace
}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tandem::Fuzz(tandem::TextOf(data, size));
  return 0;
}
