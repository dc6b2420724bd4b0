#pragma once

#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/coordinator.h"
#include "server/tls_files.h"

namespace tandem {

class Front;
class TokenBook;

struct ServerOptions {
  CoordinatorOptions coordinator;
  // The address for the network, and what a caller needs there. It may be empty.
  std::string listen;
  TlsFiles tls;
  bool require_tokens = false;
  // An address that only the database's owner can reach, who is an admin there. It may be empty.
  std::string private_address;
};

// A coordinator that answers calls and keeps time, until it is destroyed.
class Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(DatabaseFile file,
                                                       const ServerOptions& options);
  ~Server();

  // That of `listen`, which the system chose if that had 0.
  int port() const { return port_; }

 private:
  explicit Server(std::unique_ptr<Coordinator> coordinator);

  absl::StatusOr<int> AddFront(const std::string& address, const TlsFiles& tls,
                               bool require_tokens);

  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<TokenBook> tokens_;
  std::vector<std::unique_ptr<Front>> fronts_;
  int port_ = 0;
  std::jthread ticker_;
};

}  // namespace tandem
