#include "base/http_client.h"

#include <fcntl.h>
#include <httplib.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <initializer_list>
#include <thread>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/synchronization/mutex.h"
#include "base/address.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/process.h"

namespace tandem {
namespace {

constexpr size_t kMaxResponseBytes = size_t{32} << 20;
constexpr int kHttpPort = 80;
constexpr int kHttpsPort = 443;

std::string FirstVariable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return "";
}

std::string Bracketed(const std::string& host) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]") : host;
}

bool BypassesProxy(const Url& url) {
  if (IsLoopback(url.Address())) return true;
  const std::string list = absl::AsciiStrToLower(FirstVariable({"no_proxy", "NO_PROXY"}));
  for (std::string_view entry : absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (entry == "*" || entry == url.Address()) return true;
    entry = absl::StripPrefix(absl::StripPrefix(entry, "*"), ".");
    if (url.host == entry || url.host.ends_with(absl::StrCat(".", entry))) return true;
  }
  return false;
}

absl::Status UseProxy(const Url& url, httplib::Client& client, httplib::Request& request) {
  const std::string setting = url.tls ? FirstVariable({"https_proxy", "HTTPS_PROXY"})
                                      : FirstVariable({"http_proxy", "HTTP_PROXY"});
  if (setting.empty() || BypassesProxy(url)) return absl::OkStatus();
  std::string_view rest = absl::StripPrefix(setting, "http://");
  const bool other_scheme = absl::StrContains(rest, "://");
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    const std::pair<std::string, std::string> login =
        absl::StrSplit(rest.substr(0, at), absl::MaxSplits(':', 1));
    client.set_proxy_basic_auth(httplib::decode_path_component(login.first),
                                httplib::decode_path_component(login.second));
    // Or the library would send the password through the tunnel too.
    if (url.tls) request.headers.emplace("Proxy-Authorization", "");
    rest.remove_prefix(at + 1);
  }
  const absl::StatusOr<Url> proxy = Url::Parse(absl::StrCat("http://", rest));
  if (other_scheme || !proxy.ok()) {
    return absl::InvalidArgumentError(absl::StrCat(url.tls ? "$https_proxy" : "$http_proxy",
                                                   " is not http://[USER:PASSWORD@]HOST[:PORT]"));
  }
  client.set_proxy(proxy->host, proxy->port);
  return absl::OkStatus();
}

// OpenSSL's own default is a folder of the environment that it was built for.
void TrustSystemCertificates(httplib::Client& client) {
  if (!FirstVariable({"SSL_CERT_FILE", "SSL_CERT_DIR"}).empty()) return;
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (Exists(bundle)) return client.set_ca_cert_path(bundle);
  }
}

// Sends on a thread of its own, and cuts the socket to end it early: the library's stop() would
// wait for a connection or a handshake to time out.
absl::StatusOr<httplib::Result> Exchange(httplib::Client& client, const httplib::Request& request,
                                         absl::Duration timeout, const std::stop_token& stop) {
  absl::Mutex mutex;
  Fd socket;
  bool answered = false;
  bool over = false;
  client.set_socket_options([&](socket_t opened) {
    const absl::MutexLock lock(mutex);
    socket = Fd(fcntl(opened, F_DUPFD_CLOEXEC, 0));
  });
  const std::stop_callback on_stop(stop, [&] {
    const absl::MutexLock lock(mutex);
    over = true;
  });
  httplib::Result result;
  const std::jthread sender([&] {
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
    result = client.send(request);
    const absl::MutexLock lock(mutex);
    answered = over = true;
  });
  const absl::MutexLock lock(mutex);
  mutex.AwaitWithTimeout(absl::Condition(&over), timeout);
  if (answered) return result;
  do {
    if (socket.valid()) shutdown(socket.get(), SHUT_RDWR);
  } while (!mutex.AwaitWithTimeout(absl::Condition(&answered), absl::Milliseconds(20)));
  if (stop.stop_requested()) return absl::CancelledError("interrupted");
  return absl::DeadlineExceededError("no answer within " + absl::FormatDuration(timeout));
}

}  // namespace

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  Url url;
  url.tls = absl::StartsWithIgnoreCase(text, "https://");
  if (!url.tls && !absl::StartsWithIgnoreCase(text, "http://")) {
    return absl::InvalidArgumentError("the URL must start with https:// or http://");
  }
  if (!std::ranges::all_of(text, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("the URL holds a space or a character that is not ASCII");
  }
  text = text.substr(0, text.find('#')).substr(text.find("//") + 2);
  const size_t path = std::min(text.find_first_of("/?"), text.size());
  url.target = absl::StrCat(text.substr(path).starts_with('/') ? "" : "/", text.substr(path));
  std::string address = absl::AsciiStrToLower(text.substr(0, path));
  if (absl::StrContains(address, '@')) {
    return absl::InvalidArgumentError("the URL must not hold a user name or a password");
  }
  if (address.ends_with(']') || !absl::StrContains(address, ':')) {
    absl::StrAppend(&address, ":", url.tls ? kHttpsPort : kHttpPort);
  }
  url.host = HostOf(address);
  url.port = PortOf(address);
  const std::string_view allowed =
      address.starts_with('[') ? "0123456789abcdef:" : "0123456789abcdefghijklmnopqrstuvwxyz-._";
  if (url.host.empty() || url.host.find_first_not_of(allowed) != std::string::npos) {
    return absl::InvalidArgumentError("the URL has no valid host");
  }
  if (url.port <= 0) return absl::InvalidArgumentError("the URL's port is not from 1 to 65535");
  return url;
}

std::string Url::Address() const { return absl::StrCat(Bracketed(host), ":", port); }

std::string Url::Origin() const {
  const bool usual_port = port == (tls ? kHttpsPort : kHttpPort);
  return absl::StrCat(tls ? "https://" : "http://", usual_port ? Bracketed(host) : Address());
}

std::string HttpResponse::Header(const std::string& name) const {
  const auto header = headers.find(name);
  return header == headers.end() ? "" : header->second;
}

absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request, const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const Url url, Url::Parse(request.url));
  if (stop.stop_requested()) return absl::CancelledError("interrupted");
  httplib::Request outgoing;
  outgoing.method = request.method;
  outgoing.path = url.target;
  outgoing.body = request.body;
  outgoing.headers.insert(request.headers.begin(), request.headers.end());
  if (!outgoing.has_header("User-Agent")) {
    outgoing.set_header("User-Agent", absl::StrCat("tandem/", Version()));
  }

  httplib::Client client(url.Origin());
  // Exchange keeps the time.
  const time_t patience = absl::ToInt64Seconds(std::min(request.timeout, absl::Hours(24))) + 2;
  client.set_connection_timeout(patience);
  client.set_read_timeout(patience);
  client.set_write_timeout(patience);
  client.set_path_encode(false);
  client.set_payload_max_length(kMaxResponseBytes);
  if (url.tls) TrustSystemCertificates(client);
  ABSL_RETURN_IF_ERROR(UseProxy(url, client, outgoing));

  absl::StatusOr<httplib::Result> result = Exchange(client, outgoing, request.timeout, stop);
  if (result.ok() && !*result) result = absl::UnavailableError(httplib::to_string(result->error()));
  if (!result.ok()) {
    return absl::Status(result.status().code(),
                        absl::StrCat(url.Origin(), ": ", result.status().message()));
  }
  httplib::Response& incoming = result->value();
  HttpResponse response{.status = incoming.status, .body = std::move(incoming.body)};
  for (const auto& [name, value] : incoming.headers) {
    std::string& joined = response.headers[absl::AsciiStrToLower(name)];
    absl::StrAppend(&joined, joined.empty() ? "" : ", ", value);
  }
  return response;
}

}  // namespace tandem
