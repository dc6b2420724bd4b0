#include "server/server.h"

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "base/address.h"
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
#include "server/http/probes.h"
#include "server/http/public_site.h"
#include "server/rpc/grpc_server.h"
#include "server/scheduling/coordinator.h"
#include "server/store/database/maintenance.h"

namespace tandem {

namespace {

// Without tokens everybody is an admin, so the API must be open to nobody whom gRPC is closed to.
bool HttpReachesFurther(const ServerOptions& options) {
  return !options.require_tokens && (options.listen.starts_with("unix:") ||
                                     (IsLoopback(options.listen) && !IsLoopback(options.http)));
}

auto WithNothingElse(decltype(http::SiteOptions::probes) probes) {
  return [probes = std::move(probes)](const http::Request& request) {
    return std::optional(probes(request).value_or(http::Failure(absl::PermissionDeniedError(
        "--http reaches further than --listen, so without --require-tokens it serves only health "
        "checks and metrics; tandem ui opens the dashboard"))));
  };
}

}  // namespace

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
      std::make_unique<Bisector>(*server->coordinator_, *server->history_, server->alert_news_);
  // An embedded coordinator shares its machine with the jobs that it would disturb.
  if (!options.scheduler.embedded) server->WatchForAlerts(options.auto_bisect);
  ABSL_RETURN_IF_ERROR(server->LoadTokens(options));
  ABSL_RETURN_IF_ERROR(server->Listen(options));
  // A query on a copy of a database must not fire its schedules or post to its webhooks.
  if (!options.scheduler.embedded) {
    server->automation_ = std::make_unique<Automation>(*server->coordinator_);
  }
  server->ticker_ =
      std::jthread([self = server.get(), retention = options.retention](
                       const std::stop_token& stop) { self->KeepTime(retention, stop); });
  return server;
}

Server::~Server() {
  ticker_ = {};
  automation_.reset();
  http_.reset();
  if (coordinator_) coordinator_->BeginShutdown();
  fronts_.clear();
}

int Server::http_port() const { return http_->port(); }

void Server::WatchForAlerts(uint32_t most_searches) {
  history_->KeepExamining([this] { alert_news_.Notify(); });
  alert_watch_ =
      std::make_unique<AlertWatch>(*coordinator_, *bisector_, alert_news_, most_searches);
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
    ABSL_ASSIGN_OR_RETURN(port_, AddFront(options.listen, options.tls, options.require_tokens));
  }
  if (!options.http.empty()) {
    Authorizer& authorizer = fronts_.front()->authorizer();
    http::SiteOptions site = PublicSite(options, *fronts_.front(), port_);
    site.probes = http::Probes{
        .authorizer = authorizer,
        .ready = [this] { return coordinator_->writable(); },
        .metrics = [this,
                    &authorizer] { return metrics_->Page(*coordinator_, authorizer.refusals()); }};
    if (HttpReachesFurther(options)) site.probes = WithNothingElse(std::move(site.probes));
    ABSL_ASSIGN_OR_RETURN(http_, HttpServer::Start(options.http, options.tls, std::move(site)),
                          _.SetPrepend() << "--http: ");
  }
  if (options.private_address.empty()) return absl::OkStatus();
  return AddFront(options.private_address, {}, false).status();
}

void Server::KeepTime(const Retention& retention, const std::stop_token& stop) {
  while (SleepUnlessStopped(stop, absl::Milliseconds(250))) {
    absl::Status status = coordinator_->Tick();
    status.Update(retention.Apply(*coordinator_, absl::Now()));
    status.Update(coordinator_->Read(store::Checkpoint));
    LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << status.message();
    for (const auto& front : fronts_) front->SetHealthy(coordinator_->writable());
  }
}

absl::StatusOr<int> Server::AddFront(const std::string& address, const TlsFiles& tls,
                                     bool require_tokens) {
  const ServiceParts parts{*coordinator_, *tokens_, *backups_, *history_, *bisector_};
  return fronts_.emplace_back(std::make_unique<GrpcServer>(parts, require_tokens))
      ->Listen(address, tls);
}

}  // namespace tandem
