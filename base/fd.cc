#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace tandem {

void Fd::Close() {
  if (valid()) close(std::exchange(fd_, -1));
}

absl::StatusOr<FdPair> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

absl::StatusOr<FdPair> MakeSocketPair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot make a socket pair");
  }
  return FdPair{Fd(ends[0]), Fd(ends[1])};
}

absl::Status WriteAll(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, data.data(), data.size()));
    if (written < 0) return absl::ErrnoToStatus(errno, "cannot write");
    data.remove_prefix(written);
  }
  return absl::OkStatus();
}

std::string ReadSome(int fd) {
  std::array<char, 65536> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  return {buffer.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

bool WaitReadable(int fd, absl::Duration timeout) {
  pollfd request{.fd = fd, .events = POLLIN};
  const timespec limit = absl::ToTimespec(std::max(timeout, absl::ZeroDuration()));
  return TEMP_FAILURE_RETRY(ppoll(
             &request, 1, timeout == absl::InfiniteDuration() ? nullptr : &limit, nullptr)) > 0;
}

}  // namespace tandem
