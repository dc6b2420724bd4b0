// Each key has a folder, its entry, which holds:
//
//   in-use    a lock: shared to use, make or await the build, and exclusive to remove the entry
//   making    a lock that the worker making the build holds
//   ID/       the build
//   whole     marks the build complete: "ID BYTES", written last and touched at each use
//   extras/   caches that are removed with the build
//   failure/  the error, and a file for each requester that has seen the error

#include "worker/builds/build_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/stop_signal.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

constexpr std::string_view kEntryPrefix = "tandem-build-";
constexpr std::string_view kInUse = "in-use";
constexpr std::string_view kMaking = "making";
constexpr std::string_view kCompleteMark = "whole";
constexpr std::string_view kExtras = "extras";
constexpr std::string_view kFailure = "failure";
constexpr std::string_view kError = "failure/error";
constexpr absl::Duration kPollInterval = absl::Milliseconds(50);

struct CompleteBuild {
  fs::path folder;
  uint64_t bytes = 0;
};

std::optional<CompleteBuild> FindComplete(const fs::path& entry) {
  const std::string mark = ReadFile(entry / kCompleteMark).value_or("");
  const std::pair<std::string, std::string> words = absl::StrSplit(mark, ' ');
  CompleteBuild complete{entry / words.first};
  if (!absl::SimpleAtoi(words.second, &complete.bytes)) return std::nullopt;
  return complete;
}

std::optional<fs::path> FindUsable(const fs::path& entry, const fs::path& required_file) {
  const std::optional<CompleteBuild> complete = FindComplete(entry);
  if (!complete || !Exists(complete->folder / required_file)) return std::nullopt;
  return complete->folder;
}

absl::Time ChangeTime(const fs::path& file) {
  struct stat about{};
  return stat(file.c_str(), &about) == 0 ? absl::TimeFromTimespec(about.st_mtim)
                                         : absl::InfinitePast();
}

// Sets the time explicitly, as the kernel's own timestamps are too coarse to order entries by.
void Touch(const fs::path& file) {
  std::error_code ignored;
  fs::last_write_time(file, fs::file_time_type::clock::now(), ignored);
}

// Visits each folder before reading it, and follows no link.
void Walk(const fs::path& path,
          absl::FunctionRef<void(const fs::path&, const struct stat&)> visit) {
  struct stat about{};
  if (lstat(path.c_str(), &about) != 0) return;
  visit(path, about);
  if (!S_ISDIR(about.st_mode)) return;
  for (const fs::path& child : ListFolder(path)) Walk(child, visit);
}

uint64_t BytesOnDisk(const fs::path& folder) {
  constexpr uint64_t kBlockBytes = 512;
  uint64_t bytes = 0;
  std::set<ino_t> linked;
  Walk(folder, [&](const fs::path&, const struct stat& about) {
    if (about.st_nlink < 2 || linked.insert(about.st_ino).second) {
      bytes += about.st_blocks * kBlockBytes;
    }
  });
  return bytes;
}

// Some build tools leave folders that cannot be written.
void RemoveEvenIfReadOnly(const fs::path& folder) {
  Walk(folder, [](const fs::path& path, const struct stat& about) {
    if (S_ISDIR(about.st_mode)) chmod(path.c_str(), S_IRWXU);
  });
  RemoveTree(folder);
}

bool IsStillAt(const Fd& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

absl::StatusOr<Fd> Use(const fs::path& entry, const std::stop_token& stop) {
  const fs::path path = entry / kInUse;
  do {
    ABSL_RETURN_IF_ERROR(MakeFolders(entry));
    Fd file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644));
    if (file.valid() && flock(file.get(), LOCK_SH | LOCK_NB) == 0) {
      if (IsStillAt(file, path)) return file;
    } else if (errno != ENOENT && errno != EWOULDBLOCK) {
      return absl::ErrnoToStatus(errno, absl::StrCat("cannot lock ", path.string()));
    }
  } while (SleepUnlessStopped(stop, kPollInterval));
  return absl::CancelledError("stopped");
}

bool RemoveUnlessInUse(const fs::path& entry) {
  const auto lock = TryLockFile(entry / kInUse);
  if (!lock.ok() || !*lock || !IsStillAt(**lock, entry / kInUse)) return false;
  // A crash from here on leaves an incomplete entry, which the next trim removes.
  RemoveTree(entry / kCompleteMark);
  const fs::path gone = entry.parent_path() / absl::StrCat(kEntryPrefix, "gone-", RandomId(8));
  if (rename(entry.c_str(), gone.c_str()) != 0) return false;
  RemoveEvenIfReadOnly(gone);
  return true;
}

void MarkFailureSeen(const fs::path& entry, const std::string& requester) {
  WriteFile(entry / kFailure / Digest({requester}), "").IgnoreError();
}

absl::Status MarkComplete(const fs::path& entry, const fs::path& folder) {
  // Flush the files first. Otherwise a power cut could leave the mark without the files, and the
  // kernel would write the files out during a measurement.
  const Fd opened(open(entry.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!opened.valid() || syncfs(opened.get()) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", folder.string()));
  }
  return WriteFileDurably(entry / kCompleteMark,
                          absl::StrCat(folder.filename().string(), " ", BytesOnDisk(folder)));
}

}  // namespace

absl::StatusOr<Build> BuildCache::Get(const Request& request, const std::stop_token& stop) const {
  const fs::path entry =
      options_.folder / absl::StrCat(kEntryPrefix, Digest({request.key}).substr(0, 16));
  ABSL_ASSIGN_OR_RETURN(Fd in_use, Use(entry, stop));
  std::optional<fs::path> folder;
  for (bool first = true; !folder; first = false) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<Fd> making, TryLockFile(entry / kMaking));
    folder = FindUsable(entry, request.required_file);
    if (folder) break;
    if (making) {
      ABSL_ASSIGN_OR_RETURN(folder, Make(entry, request));
      break;
    }
    if (first) request.on_wait();
    if (!SleepUnlessStopped(stop, kPollInterval)) return absl::CancelledError("stopped");
  }
  Touch(entry / kCompleteMark);
  return Build{*std::move(folder), entry / kExtras, std::move(in_use)};
}

absl::StatusOr<fs::path> BuildCache::Make(const fs::path& entry, const Request& request) const {
  ABSL_RETURN_IF_ERROR(RecallFailure(entry, request.requester));
  ABSL_RETURN_IF_ERROR(request.await_cores());
  RemoveTree(entry / kCompleteMark);
  for (const fs::path& left : ListFolder(entry)) {
    if (left != entry / kInUse && left != entry / kMaking) RemoveEvenIfReadOnly(left);
  }
  Trim();
  // Use a new name, as a killed worker's build processes may still be writing to the old folder.
  fs::path folder = entry / RandomId(6);
  ABSL_RETURN_IF_ERROR(MakeFolders(folder));
  absl::Status made = request.make(folder);
  if (made.ok()) made = MarkComplete(entry, folder);
  if (made.ok()) {
    Trim();
    return folder;
  }
  RemoveEvenIfReadOnly(folder);
  if (const v1::Error error = ErrorOf(made); error.kind() == v1::ERROR_KIND_BUILD) {
    WriteFileDurably(entry / kError, error.SerializeAsString()).IgnoreError();
    Touch(entry / kError);
    MarkFailureSeen(entry, request.requester);
  }
  return made;
}

bool BuildCache::RemembersFailure(const fs::path& entry) const {
  const absl::Time failed = ChangeTime(entry / kError);
  return absl::Now() - failed < options_.remember_failures;
}

absl::Status BuildCache::RecallFailure(const fs::path& entry, const std::string& requester) const {
  v1::Error error;
  if (!RemembersFailure(entry) || ChangeTime(entry / kError) < options_.forget_failures_before ||
      Exists(entry / kFailure / Digest({requester})) ||
      !error.ParseFromString(ReadFile(entry / kError).value_or("")) ||
      error.kind() != v1::ERROR_KIND_BUILD) {
    return absl::OkStatus();
  }
  MarkFailureSeen(entry, requester);
  return JobError(error);
}

void BuildCache::Trim() const {
  std::multimap<absl::Time, std::pair<fs::path, uint64_t>> oldest_first;
  uint64_t total = 0;
  for (const fs::path& entry : ListFolder(options_.folder)) {
    if (!entry.filename().string().starts_with(kEntryPrefix)) continue;
    if (const std::optional<CompleteBuild> complete = FindComplete(entry)) {
      const uint64_t bytes = complete->bytes + BytesOnDisk(entry / kExtras);
      oldest_first.emplace(ChangeTime(entry / kCompleteMark), std::pair(entry, bytes));
      total += bytes;
    } else if (!RemembersFailure(entry)) {
      RemoveUnlessInUse(entry);
    }
  }
  for (const auto& [time, sized] : oldest_first) {
    if (total <= options_.max_bytes) break;
    if (RemoveUnlessInUse(sized.first)) total -= sized.second;
  }
}

}  // namespace tandem
