// Sends and receives JSON messages, one per line, over a Unix stream socket.
#ifndef TANDEM_RUNNER_NATIVE_CHANNEL_H_
#define TANDEM_RUNNER_NATIVE_CHANNEL_H_

#include <optional>
#include <string>

#include "runner/native/json.h"

namespace tandem::native {

class Channel {
 public:
  explicit Channel(int descriptor);

  // Returns the next message, or nullopt once the other end has closed.
  std::optional<Json> Receive();
  void Send(const Json& message) const;

 private:
  int descriptor_;
  std::string unread_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_CHANNEL_H_
