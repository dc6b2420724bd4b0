#include "server/server.h"

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "base/stop_signal.h"
#include "server/front.h"
#include "server/token_book.h"

namespace tandem {

Server::Server(std::unique_ptr<Coordinator> coordinator)
    : coordinator_(std::move(coordinator)), tokens_(std::make_unique<TokenBook>(*coordinator_)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(DatabaseFile file,
                                                      const ServerOptions& options) {
  ABSL_ASSIGN_OR_RETURN(auto coordinator, Coordinator::Open(std::move(file), options.coordinator));
  std::unique_ptr<Server> server(new Server(std::move(coordinator)));
  ABSL_RETURN_IF_ERROR(server->tokens_->Load());
  if (!options.listen.empty()) {
    ABSL_ASSIGN_OR_RETURN(server->port_,
                          server->AddFront(options.listen, options.tls, options.require_tokens));
  }
  if (!options.private_address.empty()) {
    ABSL_RETURN_IF_ERROR(server->AddFront(options.private_address, {}, false).status());
  }

  server->ticker_ = std::jthread([self = server.get()](const std::stop_token& stop) {
    while (SleepUnlessStopped(stop, absl::Milliseconds(250))) {
      const absl::Status status = self->coordinator_->Tick();
      LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << status.message();
      for (const auto& front : self->fronts_) front->SetHealthy(status.ok());
    }
  });
  return server;
}

Server::~Server() {
  ticker_ = {};
  coordinator_->BeginShutdown();
  fronts_.clear();
}

absl::StatusOr<int> Server::AddFront(const std::string& address, const TlsFiles& tls,
                                     bool require_tokens) {
  const Front::Parts parts{*coordinator_, *tokens_};
  return fronts_.emplace_back(std::make_unique<Front>(parts, require_tokens))->Listen(address, tls);
}

}  // namespace tandem
