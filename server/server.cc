#include "server/server.h"

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "base/secret.h"
#include "base/stop_signal.h"
#include "server/admin/backups.h"
#include "server/admin/metrics.h"
#include "server/auth/token_store.h"
#include "server/automation/automation.h"
#include "server/bisection/alert_watch.h"
#include "server/bisection/bisector.h"
#include "server/history/history.h"
#include "server/http/http_server.h"
#include "server/http/public_site.h"
#include "server/rpc/grpc_server.h"
#include "server/scheduling/coordinator.h"
#include "server/store/database/maintenance.h"

namespace tandem {

Server::Server() : metrics_(std::make_unique<Metrics>()) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(DatabaseFile file,
                                                      const ServerOptions& options) {
  std::unique_ptr<Server> server(new Server());
  ABSL_ASSIGN_OR_RETURN(
      server->coordinator_,
      Coordinator::Open(
          std::move(file),
          {options.scheduler, std::bind_front(&Metrics::CountCommit, server->metrics_.get())}));
  server->backups_ = std::make_unique<Backups>(*server->coordinator_);
  server->history_ = std::make_unique<History>(*server->coordinator_);
  server->bisector_ =
      std::make_unique<Bisector>(*server->coordinator_, *server->history_, server->alerts_changed_);
  // An embedded coordinator does not watch: the work would disturb the jobs on its machine.
  if (!options.scheduler.embedded) server->WatchForAlerts(options.auto_bisect);
  ABSL_RETURN_IF_ERROR(server->LoadTokens(options));
  ABSL_RETURN_IF_ERROR(server->Listen(options));
  // Querying a copy of a database must not fire the copy's schedules or call its webhooks.
  if (!options.scheduler.embedded) {
    server->automation_ = std::make_unique<Automation>(*server->coordinator_);
  }
  server->ticker_ =
      std::jthread([self = server.get(), retention = options.retention](
                       const std::stop_token& stop) { self->RunTicker(retention, stop); });
  return server;
}

Server::~Server() {
  ticker_ = {};
  automation_.reset();
  http_.reset();
  if (coordinator_) coordinator_->BeginShutdown();
  grpc_servers_.clear();
}

int Server::http_port() const { return http_->port(); }

void Server::WatchForAlerts(uint32_t max_bisections) {
  history_->StartExamining([this] { alerts_changed_.Notify(); });
  alert_watch_ =
      std::make_unique<AlertWatch>(*coordinator_, *bisector_, alerts_changed_, max_bisections);
}

absl::Status Server::LoadTokens(const ServerOptions& options) {
  tokens_ = std::make_unique<TokenStore>(*coordinator_);
  for (const auto& [role, secret] : options.seed_tokens) {
    v1::CreateTokenRequest request;
    request.set_name("seed-" + role);
    request.set_role(role);
    request.set_hash(HashOfSecret(secret));
    ABSL_RETURN_IF_ERROR(tokens_->CreateToken(request, kCoordinatorActor).status()).SetPrepend()
        << "--seed-token " << role << ": ";
  }
  return tokens_->Load();
}

absl::Status Server::Listen(const ServerOptions& options) {
  if (!options.listen.empty()) {
    ABSL_ASSIGN_OR_RETURN(port_,
                          AddGrpcServer(options.listen, options.tls, options.require_tokens));
  }
  if (!options.http.empty()) {
    GrpcServer& grpc_server = *grpc_servers_.front();
    const auto ready = [this] { return coordinator_->writable(); };
    const auto metrics = [this, &grpc_server] {
      return metrics_->Page(*coordinator_, grpc_server.authorizer().refusals());
    };
    http::SiteOptions site = PublicSite(options, grpc_server, port_, {ready, metrics});
    ABSL_ASSIGN_OR_RETURN(http_, HttpServer::Start(options.http, options.tls, std::move(site)),
                          _.SetPrepend() << "--http: ");
  }
  if (options.private_address.empty()) return absl::OkStatus();
  return AddGrpcServer(options.private_address, {}, false).status();
}

void Server::RunTicker(const Retention& retention, const std::stop_token& stop) {
  while (SleepUnlessStopped(stop, absl::Milliseconds(250))) {
    absl::Status status = coordinator_->Tick();
    status.Update(retention.Apply(*coordinator_, absl::Now()));
    status.Update(coordinator_->Read(store::Checkpoint));
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << status.message();
    for (const auto& server : grpc_servers_) server->SetHealthy(coordinator_->writable());
  }
}

absl::StatusOr<int> Server::AddGrpcServer(const std::string& address, const TlsFiles& tls,
                                          bool require_tokens) {
  const ServiceParts parts{*coordinator_, *tokens_, *backups_, *history_, *bisector_};
  return grpc_servers_.emplace_back(std::make_unique<GrpcServer>(parts, require_tokens))
      ->Listen(address, tls);
}

}  // namespace tandem
