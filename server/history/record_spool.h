#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Records in a file without a name, which a crash therefore cannot leave behind.
class RecordSpool {
 public:
  static absl::StatusOr<RecordSpool> Create(const std::filesystem::path& folder);

  // It may change the record.
  absl::Status Add(v1::Record& record);
  // Ends the writing. Returns a digest of the records in their order.
  absl::StatusOr<std::string> Rewind();
  // There must be one left. Returns its size in bytes.
  absl::StatusOr<size_t> Next(v1::Record& record);

  uint64_t count() const { return count_; }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  absl::Status Flush();

  std::unique_ptr<std::FILE, Closer> file_;
  std::string buffer_;
  // What of the buffer goes into the digest.
  std::string identity_;
  std::string digest_;
  uint64_t count_ = 0;
};

}  // namespace tandem
