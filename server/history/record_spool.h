// Buffers an import on disk until all of it has arrived.

#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Holds records in an unlinked file, so that a crash leaves nothing behind.
class RecordSpool {
 public:
  static absl::StatusOr<RecordSpool> Create(const std::filesystem::path& folder);

  // Appends the record, and may clear its commit time.
  absl::Status Add(v1::Record& record);
  // Ends the writing. Returns a digest of the records in their order.
  absl::StatusOr<std::string> Rewind();
  // Reads the next record, which must exist. Returns its size in bytes.
  absl::StatusOr<size_t> Next(v1::Record& record);

  uint64_t count() const { return count_; }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  absl::Status Flush();

  std::unique_ptr<std::FILE, Closer> file_;
  std::string buffer_;
  // The buffered records as they enter the digest: without their commit times.
  std::string identity_;
  std::string digest_;
  uint64_t count_ = 0;
};

}  // namespace tandem
