// Opens read-only connections on demand, so that one query does not wait for another.

#pragma once

#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/store/database/database_access.h"
#include "server/store/database/database_file.h"

namespace tandem {

class ReaderPool {
 public:
  explicit ReaderPool(const DatabaseFile& file) : file_(file) {}

  absl::Status Read(DatabaseAccess::Body body);

 private:
  absl::StatusOr<Database> Take();

  const DatabaseFile& file_;
  absl::Mutex mutex_;
  std::vector<Database> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tandem
