#include "server/history/record_spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/status/status_macros.h"
#include "base/ids.h"

namespace tandem {
namespace {

// Always returns INTERNAL: errno's own code could make a full disk look like the caller's mistake.
absl::Status SpoolError() {
  return absl::InternalError(
      absl::ErrnoToStatus(errno, "cannot buffer the import in the database's folder").message());
}

}  // namespace

absl::StatusOr<RecordSpool> RecordSpool::Create(const std::filesystem::path& folder) {
  std::string name = folder / ".tandem-import-XXXXXX";
  const int fd = mkostemp(name.data(), O_CLOEXEC);
  if (fd < 0) return SpoolError();
  unlink(name.c_str());
  RecordSpool spool;
  spool.file_.reset(fdopen(fd, "w+"));
  if (spool.file_ != nullptr) return spool;
  close(fd);
  return SpoolError();
}

absl::Status RecordSpool::Add(v1::Record& record) {
  constexpr size_t kPieceBytes = size_t{256} << 10;
  const auto append_to = [&](std::string& text) {
    const auto size = static_cast<uint32_t>(record.ByteSizeLong());
    text.append(reinterpret_cast<const char*>(&size), sizeof(size));
    return record.AppendToString(&text);
  };
  const bool kept = append_to(buffer_);
  // A commit's time may come from git or a flag, so it is not part of the file's identity.
  if (!record.commit().empty()) record.clear_commit_time();
  if (!kept || !append_to(identity_)) return absl::InvalidArgumentError("a record is too large");
  ++count_;
  return identity_.size() < kPieceBytes ? absl::OkStatus() : Flush();
}

absl::StatusOr<std::string> RecordSpool::Rewind() {
  ABSL_RETURN_IF_ERROR(Flush());
  if (std::fseek(file_.get(), 0, SEEK_SET) != 0) return SpoolError();
  return digest_;
}

absl::StatusOr<size_t> RecordSpool::Next(v1::Record& record) {
  uint32_t size = 0;
  if (std::fread(&size, sizeof(size), 1, file_.get()) != 1) return SpoolError();
  buffer_.resize(size);
  if (std::fread(buffer_.data(), 1, size, file_.get()) != size ||
      !record.ParseFromString(buffer_)) {
    return SpoolError();
  }
  return size;
}

absl::Status RecordSpool::Flush() {
  if (std::fwrite(buffer_.data(), 1, buffer_.size(), file_.get()) != buffer_.size())
    return SpoolError();
  digest_ = Digest({digest_, identity_});
  identity_.clear();
  buffer_.clear();
  return absl::OkStatus();
}

}  // namespace tandem
