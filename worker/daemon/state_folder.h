#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

// The folder in which a worker keeps its identity across restarts, and spools the results that the
// coordinator has not acknowledged. One worker at a time holds the folder.
class StateFolder {
 public:
  // Returns nothing if another worker holds the folder.
  static absl::StatusOr<std::optional<StateFolder>> TryOpen(const std::filesystem::path& path);

  const std::string& worker_id() const { return worker_id_; }

  // Returns the folder for jobs' files, which TryOpen empties.
  std::filesystem::path scratch() const { return path_ / "tandem-scratch"; }
  // Returns the folder that replaces the worker's own cache when jobs run as another user.
  std::filesystem::path cache_of(const std::string& user) const {
    return path_ / ("cache-" + user);
  }

  absl::Status Spool(const v1::FinishAttemptRequest& finished) const;
  // Returns the spooled results. A file that cannot be read is set aside.
  std::vector<v1::FinishAttemptRequest> Spooled() const;
  void Unspool(const v1::FinishAttemptRequest& finished) const;
  // Keeps a result that the coordinator refused, for a person to look at. Returns its path.
  std::filesystem::path SetAside(const v1::FinishAttemptRequest& finished) const;

 private:
  StateFolder(std::filesystem::path path, Fd lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::filesystem::path SpoolFile(const v1::FinishAttemptRequest& finished) const;

  std::filesystem::path path_;
  Fd lock_;
  std::string worker_id_;
};

}  // namespace tandem
