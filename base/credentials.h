#pragma once

#include <string>

namespace tandem {

// How a client or a worker reaches a coordinator, and who it is there.
struct Credentials {
  bool tls = false;
  // These three are PEM text. Without `authority`, the system's are trusted.
  std::string authority;
  std::string certificate;
  std::string key;
  std::string token;
  // Lets the token leave this host unencrypted.
  bool insecure = false;
};

}  // namespace tandem
