#include "server/http/public_site.h"

#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/process.h"
#include "base/rpc.h"
#include "core/text/display.h"

namespace tandem {
namespace {

http::Upstream UpstreamOf(GrpcServer& grpc_server) {
  const auto authenticate = [&grpc_server](std::string_view authorization) {
    return grpc_server.authorizer().Authorize(authorization, Role::kAny).status();
  };
  const auto add_credentials = [](std::string_view authorization, grpc::ClientContext& context) {
    if (!authorization.empty()) context.AddMetadata(kTokenHeader, std::string(authorization));
  };
  return {grpc_server.OpenChannel(), authenticate, add_credentials};
}

// Answers /healthz, /readyz and /metrics, and returns nullopt for any other request.
std::optional<http::Response> AnswerMonitoring(const http::Request& request,
                                               const Monitoring& monitoring,
                                               Authorizer& authorizer) {
  using http::Response;
  constexpr const char* kPlainText = "text/plain; charset=utf-8";
  if (!request.IsGetOrHead()) return std::nullopt;
  if (request.path == "/healthz") return Response{200, kPlainText, "ok\n"};
  if (request.path == "/readyz") {
    return monitoring.ready() ? Response{200, kPlainText, "ok\n"}
                              : Response{503, kPlainText, "the database refuses writes\n"};
  }
  if (request.path != "/metrics") return std::nullopt;
  const absl::Status authorized =
      authorizer.Authorize(request.Header("authorization"), Role::kReader).status();
  if (authorized.ok()) return Response{200, "text/plain; version=0.0.4", monitoring.metrics()};
  return Response{.status = absl::IsUnauthenticated(authorized) ? 401 : 403,
                  .content_type = kPlainText,
                  .body = "/metrics needs a reader's token in the Authorization header\n",
                  .headers = {{"WWW-Authenticate", "Bearer"}}};
}

// Without tokens every caller is an admin, so the HTTP API must not reach more hosts than gRPC.
bool MustRefuseApi(const ServerOptions& options) {
  return !options.require_tokens && (options.listen.starts_with("unix:") ||
                                     (IsLoopback(options.listen) && !IsLoopback(options.http)));
}

}  // namespace

http::SiteOptions PublicSite(const ServerOptions& options, GrpcServer& grpc_server, int port,
                             Monitoring monitoring) {
  http::SiteOptions site{
      .upstream = UpstreamOf(grpc_server), .files = options.web_files, .names = options.http_names};
  // Include the port, because a page on another port of the same host is another site.
  for (const std::string& name : {HostOf(options.http), HostName()}) {
    site.names.push_back(absl::StrCat(name, ":", PortOf(options.http)));
  }
  site.connection_flags = [address = WithPort(options.listen, port), port,
                           tls = options.tls.enabled()](std::string_view host) {
    // Use the caller's own name for this host, since no other name is known to work for the caller.
    return absl::StrCat("--server ",
                        ShellWord(IsLoopback(address) ? address : absl::StrCat(host, ":", port)),
                        tls ? " --tls" : "");
  };
  // Health checks skip the site's rules: they use any name for a pod, and have no certificate.
  site.intercept = [&grpc_server, monitoring = std::move(monitoring),
                    refuse_api = MustRefuseApi(options)](const http::Request& request) {
    auto response = AnswerMonitoring(request, monitoring, grpc_server.authorizer());
    if (response || !refuse_api) return response;
    return std::optional(http::Failure(absl::PermissionDeniedError(
        "this port serves only health checks and metrics, because more hosts can reach --http than "
        "--listen; start the server with --require-tokens, or open the dashboard with tandem ui")));
  };
  return site;
}

}  // namespace tandem
