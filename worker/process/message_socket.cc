#include "worker/process/message_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/text/text.h"
#include "google/protobuf/json/json.h"

namespace tandem {
namespace {

namespace json = google::protobuf::json;

constexpr size_t kMaxLineBytes = size_t{8} << 20;

absl::Status Closed() { return absl::OutOfRangeError("the socket closed"); }

}  // namespace

absl::Status MessageSocket::Send(const google::protobuf::Message& message,
                                 const std::vector<int>& fds) {
  std::string line;
  ABSL_RETURN_IF_ERROR(
      json::MessageToJsonString(message, &line, {.preserve_proto_field_names = true}));
  line += '\n';

  iovec unsent{line.data(), line.size()};
  msghdr header{.msg_iov = &unsent, .msg_iovlen = 1};
  const size_t fd_bytes = fds.size() * sizeof(int);
  std::vector<char> control(CMSG_SPACE(fd_bytes));
  if (!fds.empty()) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    rights->cmsg_len = CMSG_LEN(fd_bytes);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), fds.data(), fd_bytes);
  }
  while (unsent.iov_len > 0) {
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &header, MSG_NOSIGNAL));
    if (sent < 0) return Closed();
    unsent = {static_cast<char*>(unsent.iov_base) + sent, unsent.iov_len - sent};
    header.msg_control = nullptr;
    header.msg_controllen = 0;
  }
  return absl::OkStatus();
}

absl::Status MessageSocket::Receive(google::protobuf::Message& message, Waiter wait) {
  size_t end = received_.find('\n');
  while (end == std::string::npos && received_.size() <= kMaxLineBytes) {
    ABSL_RETURN_IF_ERROR(wait(socket_.get()));
    const std::string more = ReadSome(socket_.get());
    if (more.empty()) return Closed();
    received_ += more;
    end = received_.find('\n', received_.size() - more.size());
  }
  if (end > kMaxLineBytes) {
    return absl::DataLossError(absl::StrCat("sent a reply of over ", kMaxLineBytes >> 20, " MiB"));
  }
  const std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  const absl::Status parsed =
      json::JsonStringToMessage(line, &message, {.ignore_unknown_fields = true});
  if (parsed.ok()) return absl::OkStatus();
  // Protobuf spaces its messages at random.
  std::string cause(parsed.message());
  absl::RemoveExtraAsciiWhitespace(&cause);
  return absl::DataLossError(
      absl::StrCat("sent a reply that cannot be read: ", Printable(line.substr(0, 200)), " (",
                   Printable(cause.substr(0, 200)), ")"));
}

}  // namespace tandem
