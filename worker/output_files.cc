#include "worker/output_files.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/fd.h"

namespace tandem {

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
