#pragma once

#include <string>

#include "CLI/CLI.hpp"

namespace tandem {

// The --log-format flag of a command that runs until it is stopped.
struct DaemonLog {
  std::string format = "text";

  void AddTo(CLI::App& parser);
  void Start() const;
};

}  // namespace tandem
