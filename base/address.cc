#include "base/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tandem {
namespace {

bool IsSocketFile(const std::string& address) { return address.starts_with("unix:"); }

}  // namespace

absl::Status CheckAddress(const std::string& address) {
  const size_t colon = address.rfind(':');
  if (IsSocketFile(address) || (colon != std::string::npos && colon > 0 && PortOf(address) >= 0)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("'", address, "' is not an address: write HOST:PORT or unix:PATH"));
}

bool IsLoopback(const std::string& address) {
  const std::string host = HostOf(address);
  in_addr v4{};
  in6_addr v6{};
  return IsSocketFile(address) || host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &v4) == 1 &&
          ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) ||
         (inet_pton(AF_INET6, host.c_str(), &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6));
}

std::string HostOf(const std::string& address) {
  const std::string_view host = std::string_view(address).substr(0, address.rfind(':'));
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

int PortOf(const std::string& address) {
  uint32_t port = 0;
  const bool valid =
      absl::SimpleAtoi(address.substr(address.rfind(':') + 1), &port) && port <= UINT16_MAX;
  return valid ? static_cast<int>(port) : -1;
}

std::string WithPort(const std::string& address, int port) {
  if (IsSocketFile(address)) return address;
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

}  // namespace tandem
