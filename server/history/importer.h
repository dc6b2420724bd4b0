// Receives imported records and writes them to the database.

#pragma once

#include <atomic>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "server/store/database/database_access.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// Stores each file wholly or not at all, in transactions too short to delay leases. Thread-safe.
class Importer {
 public:
  explicit Importer(DatabaseAccess& database) : database_(database) {}

  struct Stream {
    // Reads the next message. Returns false at the end of the stream.
    absl::FunctionRef<bool(v1::ImportRecordsRequest&)> read;
    absl::FunctionRef<bool()> cancelled;
  };

  absl::StatusOr<v1::ImportRecordsResponse> Import(const Stream& stream, const std::string& actor);

  bool writing() const { return writing_; }

 private:
  DatabaseAccess& database_;
  absl::Mutex import_mutex_;
  std::atomic<bool> writing_ = false;
};

}  // namespace tandem
