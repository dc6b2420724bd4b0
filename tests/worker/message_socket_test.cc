#include "worker/process/message_socket.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tandem/v1/runner.pb.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

absl::Status Receive(std::string_view bytes) {
  FdPair pair = MakeSocketPair().value();
  v1::SubjectReply reply;
  return MessageSocket(std::move(pair.ours)).Receive(reply, [&](int /*fd*/) {
    if (bytes.empty()) return absl::DeadlineExceededError("nothing more will come");
    const std::string_view piece = bytes.substr(0, 30'000);
    bytes.remove_prefix(piece.size());
    return WriteAll(pair.theirs.get(), piece);
  });
}

TEST(MessageSocket, ALineMayHave8MiBAndNoMore) {
  const std::string longest = "{}" + std::string((8 << 20) - 2, ' ');
  EXPECT_EQ(Receive(longest + "\n"), absl::OkStatus());
  for (const char* end : {" \n", " "}) {
    EXPECT_EQ(Receive(longest + end), absl::DataLossError("sent a reply of over 8 MiB"));
  }
}

TEST(MessageSocket, ARefusalSaysWhatIsWrongWithTheLine) {
  const absl::Status status = Receive(absl::StrCat("{\"a\": ", std::string(100'000, '['), "\n"));
  EXPECT_TRUE(absl::IsDataLoss(status));
  EXPECT_THAT(status.message(), HasSubstr("nested"));
}

}  // namespace
}  // namespace tandem
