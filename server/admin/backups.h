#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/files.h"
#include "server/scheduling/coordinator.h"

namespace tandem {

// Copies of a live database, out and in. Both pass through a folder beside it. Thread-safe.
class Backups {
 public:
  // Clears away what a crash left in that folder.
  explicit Backups(Coordinator& coordinator);

  // Hands a checked copy to `send`, a piece at a time.
  absl::Status Send(absl::FunctionRef<absl::Status(std::string_view)> send, const Caller& caller);

  // `receive` gives the next piece of a copy, and at the end an empty one. Nothing changes unless
  // the copy is whole and sound. Returns where the replaced contents are kept.
  absl::StatusOr<fs::path> Restore(absl::FunctionRef<absl::StatusOr<std::string>()> receive,
                                   const Caller& caller);

 private:
  fs::path NewFolderName() const;

  Coordinator& coordinator_;
};

}  // namespace tandem
