#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/status.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace tandem::http {

// The coordinator behind the HTTP API. Both functions are given the Authorization header.
struct Upstream {
  std::shared_ptr<grpc::Channel> channel;
  // Whether the caller may make any call at all. Roles are the coordinator's own business.
  std::function<absl::Status(std::string_view authorization)> admit;
  // Tells the coordinator who calls.
  std::function<void(std::string_view authorization, grpc::ClientContext& context)> introduce;
};

}  // namespace tandem::http
