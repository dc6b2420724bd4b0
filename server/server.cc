#include "server/server.h"

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/rpc.h"
#include "base/stop_signal.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/services.h"

namespace tandem {

Server::Server(std::unique_ptr<Coordinator> coordinator)
    : coordinator_(std::move(coordinator)),
      client_service_(MakeClientService(*coordinator_)),
      worker_service_(MakeWorkerService(*coordinator_)) {}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(DatabaseFile file,
                                                      const CoordinatorOptions& options,
                                                      const std::vector<std::string>& addresses) {
  ABSL_ASSIGN_OR_RETURN(auto coordinator, Coordinator::Open(std::move(file), options));
  std::unique_ptr<Server> server(new Server(std::move(coordinator)));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  for (const std::string& address : addresses) {
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(),
                             &address == addresses.data() ? &server->port_ : nullptr);
  }
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Two coordinators on one port would split the workers between them.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kKeepaliveMilliseconds / 2);
  builder.RegisterService(server->client_service_.get());
  builder.RegisterService(server->worker_service_.get());
  server->grpc_server_ = builder.BuildAndStart();
  if (server->grpc_server_ == nullptr) {
    return absl::UnavailableError(absl::StrCat("cannot listen on ", addresses.front(),
                                               ": it is in use, or not an address of this host"));
  }

  server->ticker_ = std::jthread([self = server.get()](const std::stop_token& stop) {
    while (SleepUnlessStopped(stop, absl::Milliseconds(250))) {
      const absl::Status status = self->coordinator_->Tick();
      LOG_IF_EVERY_N_SEC(ERROR, !status.ok(), 10) << status.message();
      self->grpc_server_->GetHealthCheckService()->SetServingStatus(status.ok());
    }
  });
  return server;
}

Server::~Server() {
  ticker_ = {};
  // gRPC waits for every handler, so those that are waiting must be woken first.
  coordinator_->BeginShutdown();
  if (grpc_server_) grpc_server_->Shutdown(absl::ToChronoTime(absl::Now() + absl::Seconds(1)));
}

}  // namespace tandem
