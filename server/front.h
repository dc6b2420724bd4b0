#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/gatekeeper.h"
#include "server/tls_files.h"

namespace grpc {
class Channel;
class Server;
class Service;
}  // namespace grpc

namespace tandem {

class Backups;
class Bisector;
class Coordinator;
class History;

// Every gRPC service at one address, behind one gatekeeper.
class Front {
 public:
  // What the services work on. It must outlive the front.
  struct Parts {
    Coordinator& coordinator;
    TokenBook& tokens;
    Backups& backups;
    History& history;
    Bisector& bisector;
  };

  Front(const Parts& parts, bool require_tokens);
  // gRPC waits for every handler, so wake those that are waiting first.
  ~Front();

  // Returns the port, which the system chooses if the address has 0.
  absl::StatusOr<int> Listen(const std::string& address, const TlsFiles& tls);

  // Once it listens: for calls from within this process, which need no TLS but are otherwise alike.
  std::shared_ptr<grpc::Channel> OpenChannel();

  void SetHealthy(bool healthy);
  Gatekeeper& gatekeeper() { return gatekeeper_; }

 private:
  Gatekeeper gatekeeper_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tandem
