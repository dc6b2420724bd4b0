// Addresses are HOST:PORT or unix:PATH.

#pragma once

#include <string>

#include "absl/status/status.h"

namespace tandem {

absl::Status CheckAddress(const std::string& address);

// Only this host can reach it. No name but "localhost" is taken for that.
bool IsLoopback(const std::string& address);

// These take a checked HOST:PORT. An IPv6 host loses its brackets.
std::string HostOf(const std::string& address);
int PortOf(const std::string& address);

// With the port that the system chose in place of its own.
std::string WithPort(const std::string& address, int port);

}  // namespace tandem
