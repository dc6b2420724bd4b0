// The flags of every command that calls a coordinator.

#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/rpc.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

struct CredentialFlags {
  std::string token_file;
  bool tls = false;
  std::string authority_file;
  std::string certificate_file;
  std::string key_file;
  bool insecure = false;

  void AddTo(CLI::App& parser);

  // From the files, and failing a token file from $TANDEM_TOKEN.
  absl::StatusOr<Credentials> Read() const;
};

// The text of a file that `flag` names, which must be PEM. Empty if `path` is.
absl::StatusOr<std::string> ReadPem(std::string_view flag, const std::string& path);

absl::StatusOr<std::string> ReadToken(std::string_view flag, const std::string& path);

}  // namespace tandem
