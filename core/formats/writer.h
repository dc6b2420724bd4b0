// Writes records in a format that other tools read, a row at a time.

#pragma once

#include <memory>
#include <string>

#include "core/formats/format.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// PyTorch's harness keeps these two in separate files.
enum class RowKind { kBoth, kAccuracyOnly, kPerformanceOnly };

class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  // If so, every record goes to Survey before Begin is called, to decide the columns.
  virtual bool needs_survey() const { return false; }
  virtual void Survey(const v1::Record& /*record*/) {}

  virtual std::string Begin() = 0;
  // Empty if the format has no place for the record.
  virtual std::string Row(const v1::Record& record) = 0;
  virtual std::string End() { return ""; }
};

std::unique_ptr<RecordWriter> MakePytorchCsvWriter(RowKind kind);
std::unique_ptr<RecordWriter> MakeHudWriter(RowKind kind);
std::unique_ptr<RecordWriter> MakeCsvWriter();
std::unique_ptr<RecordWriter> MakeJsonWriter();

// `format` is one that can be written.
inline std::unique_ptr<RecordWriter> MakeWriter(Format format, RowKind kind) {
  if (format == Format::kPytorchCsv) return MakePytorchCsvWriter(kind);
  if (format == Format::kHudV3) return MakeHudWriter(kind);
  return format == Format::kCsv ? MakeCsvWriter() : MakeJsonWriter();
}

}  // namespace tandem
