// Writes records in a format that other tools read, a row at a time.

#pragma once

#include <memory>
#include <string>

#include "core/formats/format.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// PyTorch's harness keeps accuracy rows and performance rows in separate files.
enum class RowKind { kBoth, kAccuracyOnly, kPerformanceOnly };

class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  // Returns whether the caller must pass every record to Prescan before Begin, so that the writer
  // can choose its columns.
  virtual bool needs_prescan() const { return false; }
  virtual void Prescan(const v1::Record& /*record*/) {}

  virtual std::string Begin() = 0;
  // Returns the record's text, or "" if the format has no place for the record.
  virtual std::string Row(const v1::Record& record) = 0;
  virtual std::string End() { return ""; }
};

std::unique_ptr<RecordWriter> MakePytorchCsvWriter(RowKind kind);
std::unique_ptr<RecordWriter> MakeHudWriter(RowKind kind);
std::unique_ptr<RecordWriter> MakeCsvWriter();
std::unique_ptr<RecordWriter> MakeJsonWriter();

// Returns a writer for `format`, which must be one of the writable formats.
inline std::unique_ptr<RecordWriter> MakeWriter(Format format, RowKind kind) {
  if (format == Format::kPytorchCsv) return MakePytorchCsvWriter(kind);
  if (format == Format::kHudV3) return MakeHudWriter(kind);
  return format == Format::kCsv ? MakeCsvWriter() : MakeJsonWriter();
}

}  // namespace tandem
