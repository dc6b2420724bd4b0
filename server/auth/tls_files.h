#pragma once

#include <string>

#include "absl/status/status.h"

namespace tandem {

// The paths of a coordinator's PEM files. All are empty without TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // If set, a caller needs a certificate that it has signed.
  std::string client_authority;

  bool enabled() const { return !certificate.empty(); }

  // Says which file is at fault, as gRPC would only fail each handshake.
  absl::Status Check() const;
};

}  // namespace tandem
