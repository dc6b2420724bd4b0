// Routes HTTP requests to the dashboard and the API, under the rules in docs/security.md.

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/embedded_file.h"
#include "server/http/api.h"
#include "server/http/assets.h"
#include "server/http/message.h"

namespace tandem::http {

struct SiteOptions {
  Upstream upstream;
  // The dashboard's static files.
  std::span<const EmbeddedFile> files;
  // The host names that the site accepts, besides IP addresses; see origins.h.
  std::vector<std::string> names;
  bool needs_certificate = false;
  // Returns the flags by which a command reaches the coordinator, for a visitor who used `host`.
  std::function<std::string(std::string_view host)> connection_flags;
  // If set, this sees each request first. A response from it bypasses all of the site's rules.
  std::function<std::optional<Response>(const Request&)> intercept;
};

// Thread-safe.
class Site {
 public:
  explicit Site(SiteOptions options);

  // Answers a request from its headers. Returns nullopt for an authorized RPC: the caller must then
  // read the body and pass it to Call.
  std::optional<Response> Answer(const Request& request) const;
  Response Call(const Request& request, std::string_view body);

  // Cancels all current and future calls.
  void Stop() { api_.Stop(); }

 private:
  std::optional<Response> Route(const Request& request) const;
  std::optional<Response> RouteApi(const Request& request, std::string_view name) const;

  const SiteOptions options_;
  const Assets assets_;
  Api api_;
};

// Adds the security headers that every response has, and compresses a large JSON body.
Response AddCommonHeaders(const Request& request, Response response);

}  // namespace tandem::http
