#include "server/http/message.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"

namespace tandem::http {
namespace {

int StatusFor(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kUnauthenticated:
      return 401;
    case absl::StatusCode::kPermissionDenied:
      return 403;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kAborted:
      return 409;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnimplemented:
      return 501;
    // The caller is still listening, so CANCELLED means that the coordinator is stopping.
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

}  // namespace

std::string_view Request::Header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

bool Request::AcceptsGzip() const {
  for (const std::string_view offer : absl::StrSplit(Header("accept-encoding"), ',')) {
    const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(offer, ';');
    if (!absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(parts.first), "gzip")) continue;
    double weight = 0;
    return !absl::SimpleAtod(absl::StripPrefix(absl::StripAsciiWhitespace(parts.second), "q="),
                             &weight) ||
           weight > 0;
  }
  return false;
}

std::string ErrorJson(const absl::Status& error) {
  return nlohmann::json{{"code", absl::AsciiStrToLower(absl::StatusCodeToString(error.code()))},
                        {"message", ToValidUtf8(error.message())}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Response Failure(const absl::Status& error) { return Failure(StatusFor(error.code()), error); }

Response Failure(int status, const absl::Status& error) {
  Response response{.status = status, .content_type = kJsonType, .body = ErrorJson(error) + "\n"};
  if (absl::IsUnauthenticated(error)) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

}  // namespace tandem::http
