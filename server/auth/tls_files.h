// The paths of a coordinator's PEM files.

#pragma once

#include <string>

#include "absl/status/status.h"

namespace tandem {

// All paths are empty without TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // If set, every caller needs a certificate that this authority has signed.
  std::string client_authority;

  bool enabled() const { return !certificate.empty(); }

  // Returns an error that names the unusable file. gRPC would only fail every handshake.
  absl::Status Check() const;
};

}  // namespace tandem
