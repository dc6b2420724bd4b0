// Defines the flags that say which coordinator a command calls, and with which credentials.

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

  // Reads the files. Without a token file, the token comes from $TANDEM_TOKEN.
  absl::StatusOr<Credentials> Read() const;
};

// The flags that every client command takes.
struct ConnectionFlags {
  std::string server;
  std::string database;
  std::string project;
  bool json = false;
  CredentialFlags credentials;
};

// Returns the text of the PEM file that `flag` names, or "" if `path` is empty.
absl::StatusOr<std::string> ReadPem(std::string_view flag, const std::string& path);

absl::StatusOr<std::string> ReadToken(std::string_view flag, const std::string& path);

}  // namespace tandem
