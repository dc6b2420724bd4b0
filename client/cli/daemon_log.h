#pragma once

#include <csignal>

#include "absl/log/globals.h"

namespace tandem {

// Sends the log to standard error, and outlives whoever reads that.
inline void StartDaemonLog() {
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfo);
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace tandem
