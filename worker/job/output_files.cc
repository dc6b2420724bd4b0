#include "worker/job/output_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/fd.h"

namespace tandem {

uint64_t MaxOutputBytes(const std::filesystem::path& fixture) {
  // A job holds up to 27 such files, counting a reference's file twice. So they take under half the
  // fixture's size, which the Python runner's check of free space allows for.
  constexpr uint64_t kFilesPerFixture = 64;
  constexpr uint64_t kAlwaysAllowed = uint64_t{8} << 20U;
  std::error_code error;
  const uint64_t fixture_bytes = std::filesystem::file_size(fixture, error);
  return std::max(error ? 0 : fixture_bytes / kFilesPerFixture, kAlwaysAllowed);
}

absl::StatusOr<Outputs> OpenOutputs(const std::filesystem::path& file,
                                    const google::protobuf::RepeatedPtrField<v1::Output>& leaves) {
  const auto fd = std::make_shared<Fd>(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd->valid()) return absl::ErrnoToStatus(errno, absl::StrCat("cannot read ", file.string()));
  const auto read = [fd, file](uint64_t offset, std::span<char> buffer) {
    const ssize_t count =
        pread(fd->get(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count == std::ssize(buffer)) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(file.string(), " is shorter than its outputs"));
  };
  return Outputs{.leaves = {leaves.begin(), leaves.end()}, .read = read};
}

}  // namespace tandem
