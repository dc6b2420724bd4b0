#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "server/gatekeeper.h"
#include "server/tls_files.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace tandem {

// Health checks and metrics over HTTP.
class HttpFront {
 public:
  struct Pages {
    std::function<bool()> ready;
    std::function<std::string()> metrics;
  };

  // The gatekeeper must outlive it. No client certificate is asked for, as a probe has none.
  static absl::StatusOr<std::unique_ptr<HttpFront>> Start(const std::string& address,
                                                          const TlsFiles& tls,
                                                          Gatekeeper& gatekeeper, Pages pages);
  ~HttpFront();

  int port() const { return port_; }

 private:
  HttpFront();

  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::jthread listener_;
};

}  // namespace tandem
