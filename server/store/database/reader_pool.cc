#include "server/store/database/reader_pool.h"

#include "absl/status/status_macros.h"

namespace tandem {

absl::Status ReaderPool::Read(DatabaseAccess::Body body) {
  constexpr size_t kMaxIdle = 8;
  ABSL_ASSIGN_OR_RETURN(Database database, Take());
  ABSL_RETURN_IF_ERROR(database.Run("BEGIN"));
  absl::Status status = body(database);
  if (!database.Run("COMMIT").ok()) return status;
  const absl::MutexLock lock(mutex_);
  if (idle_.size() < kMaxIdle) idle_.push_back(std::move(database));
  return status;
}

absl::StatusOr<Database> ReaderPool::Take() {
  {
    const absl::MutexLock lock(mutex_);
    if (!idle_.empty()) {
      Database database = std::move(idle_.back());
      idle_.pop_back();
      return database;
    }
  }
  return file_.OpenForReading();
}

}  // namespace tandem
