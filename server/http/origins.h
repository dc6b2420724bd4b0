// Keeps other sites from using a browser to reach the coordinator.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/http/message.h"

namespace tandem::http {

std::string_view WithoutPort(std::string_view authority);

// Returns whether the text is HOST or HOST:PORT, without a scheme or a path.
bool IsAuthority(std::string_view text);

// Requires the Host header to be an IP address, "localhost" or one of `names`, on any port.
// Otherwise another site could point its own name at this host and read the responses (DNS
// rebinding).
absl::Status CheckHost(const Request& request, const std::vector<std::string>& names);

// If a web page made the request, requires the page's origin to be the request's Host. The origin
// may also be exactly one of `names`, because a proxy may have rewritten the Host.
absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names);

}  // namespace tandem::http
