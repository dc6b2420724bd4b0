#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/http/site.h"
#include "server/tls_files.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace tandem {

// Serves a site at an address, until it is destroyed.
class HttpFront {
 public:
  // A client's certificate is asked for if `tls` has an authority, but it is for the site to
  // insist, as a probe has none.
  static absl::StatusOr<std::unique_ptr<HttpFront>> Start(const std::string& address,
                                                          const TlsFiles& tls,
                                                          http::SiteOptions options);
  ~HttpFront();

  int port() const { return port_; }

 private:
  explicit HttpFront(http::SiteOptions options);

  http::Site site_;
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread listener_;
};

}  // namespace tandem
