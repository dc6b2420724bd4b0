#pragma once

#include <string>

#include "client/cli/connection/credential_flags.h"

namespace tandem {

// The flags that every client command takes.
struct ConnectionFlags {
  std::string server;
  std::string database;
  std::string project;
  bool json = false;
  CredentialFlags credentials;
};

}  // namespace tandem
