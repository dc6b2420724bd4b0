#include "server/http_front.h"

#include <httplib.h>
#include <sys/socket.h>

#include "absl/strings/str_cat.h"
#include "base/address.h"

namespace tandem {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kPlainText = "text/plain; charset=utf-8";

std::unique_ptr<httplib::Server> MakeServer(const TlsFiles& tls) {
  constexpr size_t kThreads = 4;
  std::unique_ptr<httplib::Server> server =
      tls.enabled() ? std::make_unique<httplib::SSLServer>(tls.certificate.c_str(), tls.key.c_str())
                    : std::make_unique<httplib::Server>();
  server->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  server->set_payload_max_length(0);
  // An idle connection would hold one of the threads.
  server->set_keep_alive_max_count(1);
  // The library's default would let a second coordinator share the port.
  server->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  });
  return server;
}

void Route(httplib::Server& server, Gatekeeper& gatekeeper, HttpFront::Pages pages) {
  server.Get("/healthz",
             [](const Request&, Response& response) { response.set_content("ok\n", kPlainText); });
  server.Get("/readyz", [ready = std::move(pages.ready)](const Request&, Response& response) {
    const bool is_ready = ready();
    if (!is_ready) response.status = httplib::ServiceUnavailable_503;
    response.set_content(is_ready ? "ok\n" : "the database refuses writes\n", kPlainText);
  });
  server.Get("/metrics", [&gatekeeper, metrics = std::move(pages.metrics)](const Request& request,
                                                                           Response& response) {
    const absl::Status admitted =
        gatekeeper.Admit(request.get_header_value("Authorization"), Role::kReader).status();
    if (admitted.ok()) return response.set_content(metrics(), "text/plain; version=0.0.4");
    response.status =
        absl::IsUnauthenticated(admitted) ? httplib::Unauthorized_401 : httplib::Forbidden_403;
    response.set_header("WWW-Authenticate", "Bearer");
    response.set_content("this needs a reader's token\n", kPlainText);
  });
}

}  // namespace

HttpFront::HttpFront() = default;

absl::StatusOr<std::unique_ptr<HttpFront>> HttpFront::Start(const std::string& address,
                                                            const TlsFiles& tls,
                                                            Gatekeeper& gatekeeper, Pages pages) {
  std::unique_ptr<HttpFront> front(new HttpFront());
  front->server_ = MakeServer(tls);
  httplib::Server& server = *front->server_;
  Route(server, gatekeeper, std::move(pages));
  front->port_ = PortOf(address);
  if (front->port_ == 0) {
    front->port_ = server.bind_to_any_port(HostOf(address));
  } else if (!server.bind_to_port(HostOf(address), front->port_)) {
    front->port_ = -1;
  }
  if (front->port_ < 0) {
    return absl::UnavailableError(absl::StrCat("--http: cannot listen on ", address,
                                               ": it is in use, or not an address of this host"));
  }
  front->listener_ = std::jthread([&server] { server.listen_after_bind(); });
  // Until then, it could not be stopped.
  server.wait_until_ready();
  return front;
}

HttpFront::~HttpFront() {
  if (server_) server_->stop();
}

}  // namespace tandem
