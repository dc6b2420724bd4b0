// Requests to other services, over HTTP or HTTPS.

#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

struct Url {
  // Only http and https, and no user name. An error does not quote the text, which may be a secret.
  static absl::StatusOr<Url> Parse(std::string_view text);

  // "HOST:PORT", as base/address.h takes it.
  std::string Address() const;
  // "https://HOST:PORT", without a default port. Fit for a log.
  std::string Origin() const;

  bool tls = false;
  // In lower case. An IPv6 address has no brackets.
  std::string host;
  int port = 0;
  // The path and the query.
  std::string target;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;
  std::string body;
  // For the whole exchange.
  absl::Duration timeout = absl::Seconds(30);
};

struct HttpResponse {
  bool succeeded() const { return status >= 200 && status < 300; }
  // `name` is in lower case. Empty if there is none.
  std::string Header(const std::string& name) const;

  int status = 0;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Any answer is a response, whatever its status; a redirect is not followed. Otherwise the error is
// INVALID_ARGUMENT, UNAVAILABLE, DEADLINE_EXCEEDED or CANCELLED, and names only the URL's origin.
//
// Certificates are checked against the system's, or $SSL_CERT_FILE and $SSL_CERT_DIR. $https_proxy,
// $http_proxy and $no_proxy apply, except to this host.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request, const std::stop_token& stop);

}  // namespace tandem
