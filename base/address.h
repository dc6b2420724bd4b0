// Parses network addresses, which have the form HOST:PORT or unix:PATH.

#pragma once

#include <string>

#include "absl/status/status.h"

namespace tandem {

absl::Status CheckAddress(const std::string& address);

// Returns whether only this host can reach `address`. "localhost" is the only name that counts.
bool IsLoopback(const std::string& address);

// Return the parts of a checked HOST:PORT. An IPv6 host loses its brackets.
std::string HostOf(const std::string& address);
int PortOf(const std::string& address);

// Returns `address` with its port replaced. A unix: address is returned unchanged.
std::string WithPort(const std::string& address, int port);

}  // namespace tandem
