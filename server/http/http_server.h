#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/auth/tls_files.h"
#include "server/http/site.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace tandem {

// Serves a site at an address, until it is destroyed.
class HttpServer {
 public:
  // A client's certificate is asked for if `tls` has an authority, but it is for the site to
  // insist, as a probe has none.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& address,
                                                           const TlsFiles& tls,
                                                           http::SiteOptions options);
  ~HttpServer();

  int port() const { return port_; }

 private:
  explicit HttpServer(http::SiteOptions options);

  http::Site site_;
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread listener_;
};

}  // namespace tandem
