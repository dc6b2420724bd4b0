// Thread-safe access to the database, for all code but the scheduler.

#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/store/database/sqlite.h"

namespace tandem {

class DatabaseAccess {
 public:
  // A body must not call Read or Write itself.
  using Body = absl::FunctionRef<absl::Status(Database&)>;

  DatabaseAccess() = default;
  DatabaseAccess(const DatabaseAccess&) = delete;
  DatabaseAccess& operator=(const DatabaseAccess&) = delete;
  virtual ~DatabaseAccess() = default;

  // Runs `body` on a snapshot, which blocks no other thread.
  virtual absl::Status Read(Body body) = 0;

  // Runs `body` in a transaction that is durable on return. Leases wait meanwhile, so be quick.
  virtual absl::Status Write(Body body) = 0;
};

// Calls `read(database, args...)` on a snapshot, and returns its StatusOr.
template <typename Read, typename... Args>
auto ReadFrom(DatabaseAccess& access, const Read& read, const Args&... args)
    -> std::invoke_result_t<const Read&, Database&, const Args&...> {
  std::invoke_result_t<const Read&, Database&, const Args&...> answer;
  const absl::Status status = access.Read([&](Database& database) {
    answer = read(database, args...);
    return absl::OkStatus();
  });
  return status.ok() ? std::move(answer) : status;
}

// Calls `write(database)` in a transaction, and returns its StatusOr. An error rolls it back.
template <typename Write>
std::invoke_result_t<Write, Database&> WriteTo(DatabaseAccess& access, const Write& write) {
  std::invoke_result_t<Write, Database&> answer;
  const absl::Status status = access.Write([&](Database& database) {
    answer = write(database);
    return answer.status();
  });
  return status.ok() ? std::move(answer) : status;
}

}  // namespace tandem
