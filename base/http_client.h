// Sends HTTP and HTTPS requests to other services, with libcurl.

#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace tandem {

struct Url {
  // Accepts only http and https, without a user name. An error never quotes the URL, which may be
  // a secret.
  static absl::StatusOr<Url> Parse(std::string_view text);

  bool tls = false;
  // "HOST:PORT", the form that base/address.h takes.
  std::string address;
  // "https://HOST:PORT" in lower case, without a default port. The origin is safe to log.
  std::string origin;
  // The path and the query.
  std::string target;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::map<std::string, std::string> headers;
  std::string body;
  // Covers the whole exchange.
  absl::Duration timeout = absl::Seconds(30);
};

struct HttpResponse {
  bool succeeded() const { return status >= 200 && status < 300; }
  // Returns the value of a header, or "" if there is none. `name` must be in lower case.
  std::string Header(const std::string& name) const;

  int status = 0;
  // The keys are in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
};

// Returns the server's response, whatever its status, and follows no redirect. An error is
// INVALID_ARGUMENT, UNAVAILABLE, DEADLINE_EXCEEDED or CANCELLED, and names only the URL's origin.
//
// Certificates are checked against the system's authorities, or $SSL_CERT_FILE and $SSL_CERT_DIR.
// curl's proxy variables apply, except to loopback addresses.
absl::StatusOr<HttpResponse> SendHttp(const HttpRequest& request, const std::stop_token& stop);

}  // namespace tandem
