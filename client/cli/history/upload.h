// Sends an imported file's records to the coordinator.

#pragma once

#include <istream>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/connection/connection.h"
#include "core/formats/reader.h"

namespace tandem {

struct Upload {
  ReadSummary read;
  uint64_t imported = 0;
  // Whether the project already had exactly these rows.
  bool repeated = false;
};

// Streams a file's records to the coordinator, which stores all of them or none.
absl::StatusOr<Upload> UploadFile(Connection& connection, const std::string& project,
                                  const v1::Commit& commit, const std::string& name,
                                  std::istream& bytes, const ReadOptions& options);

}  // namespace tandem
