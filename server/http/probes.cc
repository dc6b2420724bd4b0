#include "server/http/probes.h"

namespace tandem::http {
namespace {

constexpr const char* kPlainText = "text/plain; charset=utf-8";

}  // namespace

std::optional<Response> Probes::operator()(const Request& request) const {
  if (!request.OnlyReads()) return std::nullopt;
  if (request.path == "/healthz") return Response{200, kPlainText, "ok\n"};
  if (request.path == "/readyz") {
    return ready() ? Response{200, kPlainText, "ok\n"}
                   : Response{503, kPlainText, "the database refuses writes\n"};
  }
  if (request.path != "/metrics") return std::nullopt;
  const absl::Status admitted =
      authorizer.Authorize(request.Header("authorization"), Role::kReader).status();
  if (admitted.ok()) return Response{200, "text/plain; version=0.0.4", metrics()};
  return Response{.status = absl::IsUnauthenticated(admitted) ? 401 : 403,
                  .content_type = kPlainText,
                  .body = "this needs a reader's token\n",
                  .headers = {{"WWW-Authenticate", "Bearer"}}};
}

}  // namespace tandem::http
