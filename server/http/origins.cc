#include "server/http/origins.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/text/text.h"

namespace tandem::http {
namespace {

bool IsIpAddress(std::string_view host) {
  const bool is_v6 = absl::ConsumePrefix(&host, "[") && absl::ConsumeSuffix(&host, "]");
  in6_addr parsed{};
  return inet_pton(is_v6 ? AF_INET6 : AF_INET, std::string(host).c_str(), &parsed) == 1;
}

}  // namespace

std::string_view WithoutPort(std::string_view authority) {
  const size_t colon = authority.find_last_not_of("0123456789");
  const bool has_port = colon != std::string_view::npos && authority[colon] == ':';
  return has_port ? authority.substr(0, colon) : authority;
}

bool IsAuthority(std::string_view text) {
  const std::string_view host = WithoutPort(text);
  const auto in_name = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("-._", c); };
  return IsIpAddress(host) || (!host.empty() && std::ranges::all_of(host, in_name));
}

absl::Status CheckHost(const Request& request, const std::vector<std::string>& names) {
  const std::string_view host = WithoutPort(request.Header("host"));
  const auto is_host = [&](std::string_view name) {
    return absl::EqualsIgnoreCase(host, WithoutPort(name));
  };
  if (IsIpAddress(host) || is_host("localhost") || std::ranges::any_of(names, is_host)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(
      absl::StrCat("this server does not accept the host name '", Printable(host),
                   "'; use its IP address, or start tandem server with that name in --http-name"));
}

absl::Status CheckOrigin(const Request& request, const std::vector<std::string>& names) {
  const std::string_view relation = request.Header("sec-fetch-site");
  bool is_own = relation.empty() || relation == "same-origin" || relation == "none";
  if (is_own && request.headers.contains("origin")) {
    std::string_view origin = request.Header("origin");
    const auto is_origin = [&](std::string_view name) {
      return absl::EqualsIgnoreCase(origin, name);
    };
    is_own =
        (absl::ConsumePrefix(&origin, "https://") || absl::ConsumePrefix(&origin, "http://")) &&
        (is_origin(request.Header("host")) || std::ranges::any_of(names, is_origin));
  }
  if (is_own) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "a page of another site may not call this API; behind a proxy, give tandem server the "
      "proxy's NAME or NAME:PORT with --http-name");
}

}  // namespace tandem::http
