#include "server/http/assets.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/ids.h"

namespace tandem::http {
namespace {

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const char* TypeOf(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".svg")) return "image/svg+xml";
  return path.ends_with(".txt") ? "text/plain; charset=utf-8" : "application/octet-stream";
}

}  // namespace

Assets::Assets(std::span<const EmbeddedFile> files) {
  for (const EmbeddedFile& file : files) {
    assets_[absl::StrCat("/", file.path)] = {
        .content = file.content,
        .gzipped = Gzip(file.content, GzipFor::kSize).value_or(""),
        .tag = absl::StrCat("\"", Digest({std::string(file.content)}), "\""),
        .type = TypeOf(file.path)};
  }
}

std::optional<Response> Assets::Answer(const Request& request) const {
  const auto found = assets_.find(request.path == "/" ? "/index.html" : request.path);
  if (found == assets_.end()) return std::nullopt;
  const Asset& asset = found->second;
  // File names stay the same after an upgrade, so a browser must revalidate on every use.
  Response response{.headers = {{"Cache-Control", "no-cache"},
                                {"Content-Security-Policy", kPagePolicy},
                                {"ETag", "W/" + asset.tag},
                                {"Vary", "Accept-Encoding"}}};
  if (absl::StrContains(request.Header("if-none-match"), asset.tag)) {
    response.status = 304;
    return response;
  }
  const bool gzip = request.AcceptsGzip() && !asset.gzipped.empty();
  if (gzip) response.headers["Content-Encoding"] = "gzip";
  response.content_type = asset.type;
  response.body = gzip ? asset.gzipped : std::string(asset.content);
  return response;
}

}  // namespace tandem::http
