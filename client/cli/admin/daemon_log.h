#pragma once

#include <string>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

// The log of a command that runs until it is stopped.
struct DaemonLog {
  std::string format = "text";

  void AddTo(CLI::App& parser);

  // Sends the log to standard error, and outlives whoever reads that. Call it once.
  void Start() const;
};

}  // namespace tandem
