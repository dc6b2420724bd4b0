#pragma once

#include <string>

namespace tandem {

// The flags that every client command takes.
struct ConnectionFlags {
  std::string server;
  std::string database;
  std::string project;
  bool json = false;
};

}  // namespace tandem
