// Health checks and metrics. Their callers know a pod by any name, and have no certificate.

#pragma once

#include <functional>
#include <optional>
#include <string>

#include "server/auth/authorizer.h"
#include "server/http/message.h"

namespace tandem::http {

struct Probes {
  Authorizer& authorizer;
  std::function<bool()> ready;
  std::function<std::string()> metrics;

  // Empty for anything but /healthz, /readyz and /metrics.
  std::optional<Response> operator()(const Request& request) const;
};

}  // namespace tandem::http
