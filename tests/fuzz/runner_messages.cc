// Fuzzes the worker's message socket. The input is everything that a runner writes to the socket.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.h"
#include "tandem/v1/runner.pb.h"
#include "tests/fuzz/target.h"
#include "worker/process/message_socket.h"

namespace tandem {
namespace {

// Returns, for each line, the size of its message or "refused".
template <typename Message>
std::vector<std::string> ReceiveAll(std::string_view bytes, size_t bytes_at_once) {
  FdPair pair = MakeSocketPair().value();
  MessageSocket socket(std::move(pair.ours));
  const auto send_more = [&](int /*fd*/) {
    if (bytes.empty()) pair.theirs.Close();
    const std::string_view piece = bytes.substr(0, bytes_at_once);
    bytes.remove_prefix(piece.size());
    return WriteAll(pair.theirs.get(), piece);
  };
  std::vector<std::string> outcomes;
  while (true) {
    Message message;
    const absl::Status status = socket.Receive(message, send_more);
    if (absl::IsOutOfRange(status)) return outcomes;
    if (status.ok()) {
      CheckCanBeSent(message);
      outcomes.push_back(std::to_string(message.ByteSizeLong()));
    } else {
      CHECK(absl::IsDataLoss(status) && Printable(status.message()) == status.message()) << status;
      outcomes.emplace_back("refused");
    }
  }
}

void Fuzz(std::string_view bytes) {
  constexpr size_t kLargePiece = 30'000;
  CHECK(ReceiveAll<v1::SubjectReply>(bytes, kLargePiece) ==
        ReceiveAll<v1::SubjectReply>(bytes, bytes.size() / 5 + 1));
  CHECK(std::ssize(ReceiveAll<v1::ServerHello>(bytes, kLargePiece)) ==
        std::ranges::count(bytes, '\n'));
}

}  // namespace
}  // namespace tandem

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tandem::Fuzz(tandem::TextOf(data, size));
  return 0;
}
