#pragma once

#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "base/embedded_file.h"
#include "base/wake_event.h"
#include "server/admin/retention.h"
#include "server/auth/tls_files.h"
#include "server/scheduling/scheduler_options.h"
#include "server/store/database/database_file.h"

namespace tandem {

class AlertWatch;
class Automation;
class Backups;
class Bisector;
class Coordinator;
class GrpcServer;
class History;
class HttpServer;
class Metrics;
class TokenStore;

struct ServerOptions {
  SchedulerOptions scheduler;
  Retention retention;
  // How many bisections that alerts have started may run at a time.
  uint32_t auto_bisect = 0;
  // The address for the network, and what a caller needs there. It may be empty.
  std::string listen;
  TlsFiles tls;
  bool require_tokens = false;
  // Roles and secrets, to be made tokens unless they are known.
  std::vector<std::pair<std::string, std::string>> seed_tokens;
  // For the dashboard, the API in JSON and metrics, on the same terms. It needs `listen`, and may
  // be empty.
  std::string http;
  std::vector<std::string> http_names;
  std::span<const EmbeddedFile> web_files;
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
  int http_port() const;

 private:
  Server();

  void WatchForAlerts(uint32_t most_searches);
  absl::Status LoadTokens(const ServerOptions& options);
  absl::Status Listen(const ServerOptions& options);
  void KeepTime(const Retention& retention, const std::stop_token& stop);
  absl::StatusOr<int> AddFront(const std::string& address, const TlsFiles& tls,
                               bool require_tokens);

  std::unique_ptr<Metrics> metrics_;
  std::unique_ptr<Coordinator> coordinator_;
  std::unique_ptr<Backups> backups_;
  std::unique_ptr<TokenStore> tokens_;
  WakeEvent alert_news_;
  std::unique_ptr<History> history_;
  std::unique_ptr<Bisector> bisector_;
  std::unique_ptr<AlertWatch> alert_watch_;
  std::vector<std::unique_ptr<GrpcServer>> fronts_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<Automation> automation_;
  int port_ = 0;
  std::jthread ticker_;
};

}  // namespace tandem
