#include "worker/device/device_locks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "core/text/text.h"

namespace tandem {
namespace {

std::string Holder(const DeviceLocks::Resource& resource, const Fd& file) {
  const std::string who = ReadSome(file.get()).substr(0, 400);
  return absl::StrCat(resource.words, " is held by ",
                      who.empty() ? "another worker" : ToValidUtf8(who));
}

}  // namespace

std::vector<DeviceLocks::Resource> DeviceLocks::OfGpu(const LocalDevice& gpu) {
  // A whole card takes the lock of every tile, so that it excludes a worker for a single tile.
  std::vector<Resource> resources;
  resources.reserve(gpu.tiles.size() + 1);
  for (const int tile : gpu.tiles) {
    resources.push_back({absl::StrCat(gpu.card_id, "-tile-", tile), gpu.address});
  }
  if (resources.empty()) {
    resources.push_back({absl::StrReplaceAll(gpu.device.id(), {{"/", "-"}}), gpu.address});
  }
  return resources;
}

std::vector<DeviceLocks::Resource> DeviceLocks::OfCores(const std::vector<int>& cores) {
  std::vector<Resource> resources;
  resources.reserve(cores.size());
  for (const int core : cores) {
    resources.push_back({absl::StrCat("core-", core), absl::StrCat("core ", core)});
  }
  return resources;
}

absl::StatusOr<DeviceLocks> DeviceLocks::Open() {
  if (const std::string chosen = GetEnv("TANDEM_LOCK_DIR"); !chosen.empty()) return Open(chosen);
  // Decide by what every user may do, so that root picks the same folder as other users.
  struct stat shared{};
  const bool for_all = stat("/run/lock", &shared) == 0 && (shared.st_mode & S_IWOTH) != 0 &&
                       access("/run/lock", W_OK) == 0;
  return Open(for_all || Exists("/run/lock/tandem") ? "/run/lock/tandem" : "/tmp/tandem-locks");
}

absl::StatusOr<DeviceLocks> DeviceLocks::Open(const fs::path& folder) {
  MakeFolders(folder.parent_path()).IgnoreError();
  if (mkdir(folder.c_str(), 0700) == 0) chmod(folder.c_str(), 01777);
  std::error_code ignored;
  if (fs::is_directory(folder, ignored) && access(folder.c_str(), W_OK | X_OK) == 0) {
    return DeviceLocks(folder);
  }
  return absl::FailedPreconditionError(
      absl::StrCat("cannot keep locks in ", folder.string(),
                   "; set TANDEM_LOCK_DIR to a folder that all of this host's workers can write"));
}

absl::StatusOr<Fd> DeviceLocks::OpenFile(const std::string& name) const {
  const fs::path path = folder_ / name;
  constexpr int kFlags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  Fd file(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (file.valid()) fchmod(file.get(), 0666);
  // In a shared folder, the kernel refuses O_CREAT on another user's file.
  if (!file.valid() && errno == EEXIST) file = Fd(open(path.c_str(), kFlags));
  if (!file.valid()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot open ", path.string()));
  struct stat about{};
  if (fstat(file.get(), &about) == 0 && S_ISREG(about.st_mode) && about.st_nlink == 1) return file;
  return absl::FailedPreconditionError(absl::StrCat(path.string(), " is not a plain lock file"));
}

absl::Status DeviceLocks::Take(const std::vector<Resource>& resources,
                               const std::string& worker_name) {
  const std::string holder = absl::StrCat("the worker ", worker_name, " (process ", getpid(),
                                          " of user ", getuid(), " on ", HostName(), ")");
  std::vector<Fd> taken;
  for (const Resource& resource : resources) {
    ABSL_ASSIGN_OR_RETURN(Fd file, OpenFile(resource.file));
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) return absl::AlreadyExistsError(Holder(resource, file));
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot lock ", resource.words));
    }
    // The name is optional: the lock also holds on a full disk.
    if (ftruncate(file.get(), 0) == 0) WriteAll(file.get(), holder).IgnoreError();
    taken.push_back(std::move(file));
  }
  std::ranges::move(taken, std::back_inserter(held_));
  return absl::OkStatus();
}

std::string DeviceLocks::WhoHas(const std::vector<Resource>& resources) const {
  for (const Resource& resource : resources) {
    if (!Exists(folder_ / resource.file)) continue;
    const absl::StatusOr<Fd> file = OpenFile(resource.file);
    if (file.ok() && flock(file->get(), LOCK_SH | LOCK_NB) != 0) return Holder(resource, *file);
  }
  return "";
}

std::vector<int> DeviceLocks::FreeAmong(std::vector<int> cores) const {
  std::erase_if(cores, [&](int core) { return !WhoHas(OfCores({core})).empty(); });
  return cores;
}

}  // namespace tandem
