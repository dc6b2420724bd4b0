#include "base/http_client.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <thread>

#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

// A server that lets a client connect and never answers.
class SilentServer {
 public:
  SilentServer() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    EXPECT_EQ(bind(socket_.get(), generic, size), 0);
    EXPECT_EQ(listen(socket_.get(), 4), 0);
    EXPECT_EQ(getsockname(socket_.get(), generic, &size), 0);
    address_ = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
  }

  const std::string& address() const { return address_; }
  void AwaitClient() const { WaitReadable(socket_.get(), absl::Minutes(1)); }

 private:
  Fd socket_;
  std::string address_;
};

TEST(HttpClientTest, ParsesUrls) {
  const auto url = Url::Parse("HTTPS://Example.test:443?a=b#c");
  ASSERT_OK(url.status());
  EXPECT_EQ(url->origin, "https://example.test");
  EXPECT_EQ(url->target, "/?a=b");
  EXPECT_EQ(Url::Parse("http://[::1]/x").value_or(Url()).address, "[::1]:80");
  for (const char* bad :
       {"example.test", "ftp://a", "http://", "http://a:0", "http://a:x", "http://me@a",
        "http://a/b c", "http://a\\b/", "http://a/\r\nX: y", "http:///secret", "http://a:65536"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(Url::Parse(bad).status())) << bad;
  }
}

TEST(HttpClientTest, GivesUpWithoutTellingThePath) {
  const SilentServer server;
  const auto response = SendHttp({.url = absl::StrCat("http://", server.address(), "/secret"),
                                  .timeout = absl::Milliseconds(30)},
                                 {});
  EXPECT_EQ(response.status(), absl::DeadlineExceededError(absl::StrCat(
                                   "http://", server.address(), ": no answer within 30ms")));
}

TEST(HttpClientTest, StopsInTheMiddleOfAHandshake) {
  const SilentServer server;
  std::stop_source source;
  const std::jthread stopper([&] {
    server.AwaitClient();
    source.request_stop();
  });
  const auto response = SendHttp({.url = "https://" + server.address(), .timeout = absl::Hours(1)},
                                 source.get_token());
  EXPECT_TRUE(absl::IsCancelled(response.status())) << response.status();
}

}  // namespace
}  // namespace tandem
