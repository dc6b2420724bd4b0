// Wraps file descriptors, pipes and socket pairs.

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

// Owns a file descriptor. Every descriptor that this file creates is close-on-exec.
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

// Creates a pipe. Our end is the reading end, and never blocks.
absl::StatusOr<FdPair> MakePipe();
absl::StatusOr<FdPair> MakeSocketPair();

absl::Status WriteAll(int fd, std::string_view data);

// Reads once, up to 64 KiB. Returns "" at the end of the file, or if a non-blocking pipe is empty.
std::string ReadSome(int fd);

// Returns true as soon as a read would not block, which includes the end of the file.
bool WaitReadable(int fd, absl::Duration timeout);

}  // namespace tandem
