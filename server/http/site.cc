#include "server/http/site.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/compression.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"
#include "server/http/origins.h"

namespace tandem::http {
namespace {

constexpr std::string_view kApi = "/api/v1/";

Response NotFound(const Request& request) {
  return Failure(absl::NotFoundError(absl::StrCat("there is nothing at ", Printable(request.path),
                                                  "; the dashboard is at /, and the API at POST ",
                                                  kApi, "SERVICE/METHOD")));
}

Response MethodNotAllowed(const char* methods) {
  Response response =
      Failure(405, absl::InvalidArgumentError(absl::StrCat("this path takes only ", methods)));
  response.headers["Allow"] = methods;
  return response;
}

// Another site's page can send this type only after a CORS preflight, which this site never grants.
bool IsJson(std::string_view content_type) {
  return absl::EqualsIgnoreCase(
      absl::StripAsciiWhitespace(content_type.substr(0, content_type.find(';'))), kJsonType);
}

std::optional<Response> CheckCallHeaders(const Request& request) {
  if (request.method != "POST") return MethodNotAllowed("POST");
  if (!IsJson(request.Header("content-type"))) {
    return Failure(415, absl::InvalidArgumentError("Content-Type must be application/json"));
  }
  if (uint64_t bytes = 0;
      absl::SimpleAtoi(request.Header("content-length"), &bytes) && bytes > kMaxBodyBytes) {
    return Failure(413, absl::InvalidArgumentError("a request may have at most 32 MiB"));
  }
  return std::nullopt;
}

}  // namespace

Site::Site(SiteOptions options)
    : options_(std::move(options)), assets_(options_.files), api_(options_.upstream) {}

std::optional<Response> Site::Answer(const Request& request) const {
  if (options_.intercept) {
    if (std::optional<Response> intercepted = options_.intercept(request)) return intercepted;
  }
  std::optional<Response> response = Route(request);
  if (!response) return std::nullopt;
  return AddCommonHeaders(request, *std::move(response));
}

Response Site::Call(const Request& request, std::string_view body) {
  return AddCommonHeaders(request, api_.Call(request, absl::StripPrefix(request.path, kApi), body));
}

std::optional<Response> Site::Route(const Request& request) const {
  if (const absl::Status named = CheckHost(request, options_.names); !named.ok()) {
    return Failure(421, named);
  }
  if (options_.needs_certificate && !request.has_client_certificate) {
    return Failure(absl::PermissionDeniedError(
        "this coordinator needs a client certificate from its --tls-client-ca"));
  }
  if (std::string_view name = request.path; absl::ConsumePrefix(&name, kApi)) {
    return RouteApi(request, name);
  }
  std::optional<Response> asset = assets_.Answer(request);
  if (!asset) return NotFound(request);
  if (!request.IsGetOrHead()) return MethodNotAllowed("GET, HEAD");
  return asset;
}

std::optional<Response> Site::RouteApi(const Request& request, std::string_view name) const {
  absl::Status allowed = CheckOrigin(request, options_.names);
  if (allowed.ok()) allowed = api_.Authorize(request);
  if (!allowed.ok()) return Failure(allowed);
  const bool is_artifact = absl::ConsumePrefix(&name, "artifacts/");
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(name, absl::MaxSplits('/', 1));
  if (!is_artifact && name != "context") {
    const bool names_method =
        !parts.first.empty() && !parts.second.empty() && !absl::StrContains(parts.second, '/');
    return names_method ? CheckCallHeaders(request) : NotFound(request);
  }
  if (!request.IsGetOrHead()) return MethodNotAllowed("GET, HEAD");
  if (is_artifact) return api_.Download(request, parts.first, parts.second);
  const nlohmann::json context = {{"connectionFlags", ToValidUtf8(options_.connection_flags(
                                                          WithoutPort(request.Header("host"))))}};
  return Response{.content_type = kJsonType, .body = context.dump() + "\n"};
}

Response AddCommonHeaders(const Request& request, Response response) {
  // A smaller body fits in one packet anyway.
  constexpr size_t kMinToCompress = 1400;
  response.headers.insert(
      {{"Cache-Control", "no-store"},
       {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox"},
       {"Cross-Origin-Opener-Policy", "same-origin"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Referrer-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"X-Frame-Options", "DENY"}});
  if (response.content_type == kJsonType && response.body.size() >= kMinToCompress &&
      request.AcceptsGzip()) {
    if (absl::StatusOr<std::string> gzipped = Gzip(response.body, GzipFor::kSpeed); gzipped.ok()) {
      response.body = *std::move(gzipped);
      response.headers["Content-Encoding"] = "gzip";
    }
  }
  return response;
}

}  // namespace tandem::http
