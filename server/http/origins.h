// Keeps other sites from using a browser to reach the coordinator.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/http/message.h"

namespace tandem::http {

std::string_view WithoutPort(std::string_view authority);

// HOST or HOST:PORT, without a scheme or a path.
bool IsAuthority(std::string_view text);

// Another site can point a name of its own at this host, and its pages may then read what that name
// serves. So the Host must be an IP address, "localhost" or one of `names`, on any port.
absl::Status CheckHost(const Request& request, const std::vector<std::string>& names);

// The page that made the request, if one did, must have come from the request's Host or, as a proxy
// may have rewritten that, from exactly one of `names`.
absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names);

}  // namespace tandem::http
