#include "worker/daemon/state_folder.h"

#include "absl/status/status_macros.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/process.h"

namespace tandem {
namespace {

fs::path MoveAside(const fs::path& file) {
  fs::path aside = fs::path(file).replace_extension(".refused");
  std::error_code ignored;
  fs::rename(file, aside, ignored);
  return aside;
}

}  // namespace

absl::StatusOr<std::optional<StateFolder>> StateFolder::TryOpen(const fs::path& path) {
  ABSL_RETURN_IF_ERROR(MakeFolders(path));
  ABSL_ASSIGN_OR_RETURN(std::optional<Fd> lock, TryLockFile(path / "lock"));
  if (!lock) return std::nullopt;
  std::error_code ignored;
  StateFolder folder(fs::absolute(path, ignored), *std::move(lock));

  const fs::path identity_file = path / "identity";
  if (!Exists(identity_file)) {
    ABSL_RETURN_IF_ERROR(WriteFileDurably(identity_file, RandomId(26)));
  }
  ABSL_ASSIGN_OR_RETURN(const std::string identity, ReadFile(identity_file));
  // Include the host's name, as a disk image can copy one folder to many hosts.
  folder.worker_id_ = Digest({identity, HostName()}).substr(0, 16);
  RemoveTree(folder.scratch());
  return folder;
}

absl::Status StateFolder::Spool(const v1::FinishAttemptRequest& finished) const {
  return WriteFileDurably(SpoolFile(finished), finished.SerializeAsString());
}

std::vector<v1::FinishAttemptRequest> StateFolder::Spooled() const {
  std::vector<v1::FinishAttemptRequest> spooled;
  for (const fs::path& file : ListFolder(path_ / "spool")) {
    if (file.extension() != ".result") continue;
    v1::FinishAttemptRequest finished;
    if (finished.ParseFromString(ReadFile(file).value_or("")) && SpoolFile(finished) == file) {
      spooled.push_back(std::move(finished));
    } else {
      MoveAside(file);
    }
  }
  return spooled;
}

void StateFolder::Unspool(const v1::FinishAttemptRequest& finished) const {
  RemoveTree(SpoolFile(finished));
}

fs::path StateFolder::SetAside(const v1::FinishAttemptRequest& finished) const {
  return MoveAside(SpoolFile(finished));
}

fs::path StateFolder::SpoolFile(const v1::FinishAttemptRequest& finished) const {
  return path_ / "spool" / (Digest({finished.token()}) + ".result");
}

}  // namespace tandem
