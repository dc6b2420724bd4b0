#include "runner/native/channel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>

namespace tandem::native {

Channel::Channel(int descriptor) : descriptor_(descriptor) {
  // A child that inherited the socket would hide this process's death from the worker.
  fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
}

std::optional<Json> Channel::Receive() {
  size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    std::array<char, 4096> chunk;
    const ssize_t size = read(descriptor_, chunk.data(), chunk.size());
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return std::nullopt;
    unread_.append(chunk.data(), size);
  }
  Json message = Json::parse(std::string_view(unread_).substr(0, end));
  unread_.erase(0, end + 1);
  return message;
}

void Channel::Send(const Json& message) const {
  // Replace invalid UTF-8, which would make Protobuf reject the whole message.
  const std::string line = message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t size = send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0 && errno == EINTR) continue;
    // The worker has gone. The next Receive reports that.
    if (size < 0) return;
    rest.remove_prefix(size);
  }
}

}  // namespace tandem::native
