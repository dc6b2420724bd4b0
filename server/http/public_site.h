// Builds the site that `tandem server --http` serves: dashboard, API, health checks and metrics.

#pragma once

#include <functional>
#include <string>

#include "server/http/site.h"
#include "server/rpc/grpc_server.h"
#include "server/server.h"

namespace tandem {

// The state that /readyz and /metrics report.
struct Monitoring {
  std::function<bool()> ready;
  std::function<std::string()> metrics;
};

// API calls go through `grpc_server`, which listens on `port`, so the same roles apply to them.
http::SiteOptions PublicSite(const ServerOptions& options, GrpcServer& grpc_server, int port,
                             Monitoring monitoring);

}  // namespace tandem
