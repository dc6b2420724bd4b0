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
#include "server/http/upstream.h"

namespace tandem::http {

struct SiteOptions {
  Upstream upstream;
  // The dashboard's.
  std::span<const EmbeddedFile> files;
  // What it is called, besides its addresses; see origins.h.
  std::vector<std::string> names;
  bool needs_certificate = false;
  // How a command reaches the coordinator, for somebody who reached the site at this HOST.
  std::function<std::string(std::string_view host)> connection_flags;
  // If set, it is asked first, and none of the site's rules apply to what it answers.
  std::function<std::optional<Response>(const Request&)> probes;
};

// The dashboard and the API, and the rules that guard them. docs/api.md has those. Thread-safe.
class Site {
 public:
  explicit Site(SiteOptions options);

  // Empty for a call that has been let in: read its body, and pass that to Call.
  std::optional<Response> Answer(const Request& request) const;
  Response Call(const Request& request, std::string_view body);

  // Ends every call, now and later.
  void Stop() { api_.Stop(); }

 private:
  std::optional<Response> Route(const Request& request) const;
  std::optional<Response> RouteApi(const Request& request, std::string_view name) const;

  const SiteOptions options_;
  const Assets assets_;
  Api api_;
};

// Adds what every response of the site has, and compresses it where that pays.
Response Finished(const Request& request, Response response);

}  // namespace tandem::http
