#pragma once

#include "server/http/site.h"
#include "server/rpc/grpc_server.h"
#include "server/server.h"

namespace tandem {

// The site of `tandem server --http`. Its calls go through `front`, which listens on `port`, and so
// obey that one's rules.
http::SiteOptions PublicSite(const ServerOptions& options, GrpcServer& front, int port);

}  // namespace tandem
