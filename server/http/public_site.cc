#include "server/http/public_site.h"

#include "absl/strings/str_cat.h"
#include "base/address.h"
#include "base/process.h"
#include "base/rpc.h"
#include "core/text/display.h"

namespace tandem {
namespace {

http::Upstream UpstreamOf(GrpcServer& front) {
  return {.channel = front.OpenChannel(),
          .admit =
              [&front](std::string_view authorization) {
                return front.authorizer().Authorize(authorization, Role::kAny).status();
              },
          .introduce =
              [](std::string_view authorization, grpc::ClientContext& context) {
                if (!authorization.empty()) {
                  context.AddMetadata(kTokenHeader, std::string(authorization));
                }
              }};
}

}  // namespace

http::SiteOptions PublicSite(const ServerOptions& options, GrpcServer& front, int port) {
  http::SiteOptions site{
      .upstream = UpstreamOf(front), .files = options.web_files, .names = options.http_names};
  // With the port, as a page on another port of the same host is another site.
  for (const std::string& name : {HostOf(options.http), HostName()}) {
    site.names.push_back(absl::StrCat(name, ":", PortOf(options.http)));
  }
  site.connection_flags = [address = WithPort(options.listen, port), port,
                           tls = options.tls.enabled()](std::string_view host) {
    // The caller's name for this host is the only one known to work for them.
    return absl::StrCat("--server ",
                        ShellWord(IsLoopback(address) ? address : absl::StrCat(host, ":", port)),
                        tls ? " --tls" : "");
  };
  return site;
}

}  // namespace tandem
