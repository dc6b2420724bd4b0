#pragma once

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/store/database/sqlite.h"

namespace tandem {

// The database, for whatever is not scheduling. Thread-safe, but a body must not call back in.
class DatabaseAccess {
 public:
  using Body = absl::FunctionRef<absl::Status(Database&)>;

  DatabaseAccess() = default;
  DatabaseAccess(const DatabaseAccess&) = delete;
  DatabaseAccess& operator=(const DatabaseAccess&) = delete;
  virtual ~DatabaseAccess() = default;

  // On a snapshot, which holds up nobody.
  virtual absl::Status Read(Body body) = 0;

  // All or nothing, and durable on return. Leases wait meanwhile, so keep it short.
  virtual absl::Status Write(Body body) = 0;
};

// What `read` returns, which is a StatusOr.
template <typename Read>
std::invoke_result_t<Read, Database&> ReadFrom(DatabaseAccess& access, const Read& read) {
  std::invoke_result_t<Read, Database&> answer;
  const absl::Status status = access.Read([&](Database& database) {
    answer = read(database);
    return absl::OkStatus();
  });
  return status.ok() ? std::move(answer) : status;
}

// The same for a write, which leaves no trace if that is an error.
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
