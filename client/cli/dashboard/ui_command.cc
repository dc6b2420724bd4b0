#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/secret.h"
#include "base/stop_signal.h"
#include "client/cli/command.h"
#include "client/cli/connection/ask.h"
#include "client/cli/dashboard/browser.h"
#include "client/cli/dashboard/web_files.h"
#include "client/cli/job/reproduction.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "server/http/http_server.h"
#include "tandem/v1/client.grpc.pb.h"

namespace tandem {
namespace {

struct UiArgs {
  int port = 0;
  bool no_browser = false;
  ConnectionFlags connection;
};

// Whoever has the secret acts with this command's rights. Other users of the host can reach the
// port too.
http::SiteOptions SiteFor(const Connection& connection, const std::string& secret) {
  // Comparing hashes takes a time that says nothing of the secret.
  const auto authenticate = [hash = HashOfSecret(kTokenPrefix + secret)](
                                std::string_view authorization) {
    if (HashOfSecret(authorization) == hash) return absl::OkStatus();
    return absl::UnauthenticatedError("open the link that tandem ui printed, which has its secret");
  };
  const auto add_credentials = [endpoint = connection.endpoint()](
                                   std::string_view /*authorization*/,
                                   grpc::ClientContext& context) {
    endpoint.Prepare(context, absl::InfiniteDuration());
  };
  return {.upstream = {connection.endpoint().channel(), authenticate, add_credentials},
          .files = WebFiles(),
          .connection_flags = [words = FlagsToReach(connection)](std::string_view /*host*/) {
            return words;
          }};
}

// A browser never sends what follows "#" to a server, or passes it on to another site.
std::string LinkTo(int port, const std::string& secret, const std::string& project) {
  std::string url = absl::StrCat("http://127.0.0.1:", port, "/#token=", secret,
                                 project.empty() ? "" : "&project=");
  for (const unsigned char c : project) {
    absl::StrAppend(
        &url, absl::ascii_isalnum(c) ? absl::StrFormat("%c", c) : absl::StrFormat("%%%02X", c));
  }
  return url;
}

std::unique_ptr<BrowserVisit> OpenBrowser(const std::string& url) {
  absl::StatusOr<std::unique_ptr<BrowserVisit>> visit = BrowserVisit::Start(url);
  if (visit.ok()) return *std::move(visit);
  Say(absl::StrCat("cannot open a browser: ", visit.status().message()));
  return nullptr;
}

absl::StatusOr<Exit> Serve(const UiArgs& flags, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, Connection::IfMissing::kFail, stop));
  ABSL_ASSIGN_OR_RETURN(const std::string secret, DrawSecret());
  ABSL_ASSIGN_OR_RETURN(
      const auto front,
      HttpServer::Start(absl::StrCat("127.0.0.1:", flags.port), {}, SiteFor(*connection, secret)),
      _.SetPrepend() << "--port: ");
  const std::string url = LinkTo(front->port(), secret, flags.connection.project);
  Say("the dashboard is at this link until Ctrl-C; whoever has it has your rights");
  if (connection->embedded()) {
    Say(absl::StrCat("no workers run here: what you queue there runs with tandem wait BATCH_ID ",
                     FlagsToReach(*connection)));
  }
  Print(flags.connection.json ? Dump({{"url", url}}) : url + "\n");
  const std::unique_ptr<BrowserVisit> visit = flags.no_browser ? nullptr : OpenBrowser(url);
  while (SleepUnlessStopped(stop, absl::Milliseconds(500))) {
    if (visit != nullptr) visit->ReapLauncher();
    if (!connection->embedded()) continue;
    // If the command that has the database open has ended, this takes its place.
    absl::Status alive =
        Ask(*connection, &v1::ClientService::Stub::GetServerInfo, v1::GetServerInfoRequest())
            .status();
    if (!alive.ok() && !stop.stop_requested()) return alive;
  }
  return Exit::kFine;
}

}  // namespace

Command AddUi(CLI::App& app) {
  CLI::App& parser = AddParser(app, "ui", "Open the dashboard in a browser",
                               "tandem ui\n"
                               "tandem ui --db history.db --port 8080 --no-browser");
  const auto flags = std::make_shared<UiArgs>();
  parser.add_option("--port", flags->port, "On 127.0.0.1. Default: a free one")
      ->type_name("N")
      ->check(Between(0, UINT16_MAX));
  parser.add_flag("--no-browser", flags->no_browser, "Only print the link");
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& stop) { return Serve(*flags, stop); }};
}

}  // namespace tandem
