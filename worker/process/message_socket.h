#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/fd.h"
#include "google/protobuf/message.h"

namespace tandem {

// Sends and receives the runner protocol's messages, as one line of JSON each. A closed socket
// gives OUT_OF_RANGE, and a line that is not the expected message gives DATA_LOSS.
class MessageSocket {
 public:
  // Returns once the descriptor is readable, or fails to end the wait.
  using Waiter = absl::FunctionRef<absl::Status(int fd)>;

  explicit MessageSocket(Fd socket) : socket_(std::move(socket)) {}

  absl::Status Send(const google::protobuf::Message& message, const std::vector<int>& fds = {});
  absl::Status Receive(google::protobuf::Message& message, Waiter wait);

 private:
  Fd socket_;
  std::string received_;
};

}  // namespace tandem
