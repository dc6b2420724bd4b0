#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// Owns a file descriptor. All that are made here are close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { Close(); }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  void Close();

 private:
  int fd_ = -1;
};

// Our end of a pipe or socket, and the end for a child process.
struct FdPair {
  Fd ours;
  Fd theirs;
};

// Our end reads, and never blocks.
absl::StatusOr<FdPair> MakePipe();
absl::StatusOr<FdPair> MakeSocketPair();

absl::Status WriteAll(int fd, std::string_view data);

// What one read gives, up to 64 KiB. Empty at the end, or if a pipe of ours has nothing now.
std::string ReadSome(int fd);

// True once a read would not block, which includes the end of the file.
bool WaitReadable(int fd, absl::Duration timeout);

}  // namespace tandem
