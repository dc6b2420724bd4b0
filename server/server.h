#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/coordinator.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace tandem {

// A coordinator that answers gRPC calls and keeps time, until it is destroyed.
class Server {
 public:
  // Each address is HOST:PORT or unix:PATH.
  static absl::StatusOr<std::unique_ptr<Server>> Start(DatabaseFile file,
                                                       const CoordinatorOptions& options,
                                                       const std::vector<std::string>& addresses);
  ~Server();

  // The port of the first address, which the system chose if that had 0.
  int port() const { return port_; }

 private:
  explicit Server(std::unique_ptr<Coordinator> coordinator);

  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<grpc::Service> client_service_;
  std::unique_ptr<grpc::Service> worker_service_;
  std::unique_ptr<grpc::Server> grpc_server_;
  int port_ = 0;
  std::jthread ticker_;
};

}  // namespace tandem
