#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/auth/authorizer.h"
#include "server/auth/tls_files.h"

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

// Every gRPC service at one address, behind one authorizer.
class GrpcServer {
 public:
  // What the services work on. It must outlive the front.
  struct Parts {
    Coordinator& coordinator;
    TokenStore& tokens;
    Backups& backups;
    History& history;
    Bisector& bisector;
  };

  GrpcServer(const Parts& parts, bool require_tokens);
  // gRPC waits for every handler, so wake those that are waiting first.
  ~GrpcServer();

  // Returns the port, which the system chooses if the address has 0.
  absl::StatusOr<int> Listen(const std::string& address, const TlsFiles& tls);

  // Once it listens: for calls from within this process, which need no TLS but are otherwise alike.
  std::shared_ptr<grpc::Channel> OpenChannel();

  void SetHealthy(bool healthy);
  Authorizer& authorizer() { return authorizer_; }

 private:
  Authorizer authorizer_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace tandem
