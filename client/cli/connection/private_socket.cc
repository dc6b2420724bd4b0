#include "client/cli/connection/private_socket.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"

namespace tandem {

absl::StatusOr<std::filesystem::path> PrivateSocketOf(const std::filesystem::path& database) {
  // $TMPDIR and $XDG_RUNTIME_DIR would not do: they can differ between one user's terminals.
  const std::string folder = absl::StrCat("/tmp/tandem-", getuid());
  struct stat info{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &info) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", folder));
  }
  // Whoever can reach the socket can run code as this user.
  if (!S_ISDIR(info.st_mode) || info.st_uid != getuid() ||
      (info.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(folder, " must be a folder that only you can open"));
  }
  if (stat(database.c_str(), &info) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", database.string()));
  }
  return absl::StrCat(folder, "/", info.st_dev, "-", info.st_ino, ".sock");
}

}  // namespace tandem
