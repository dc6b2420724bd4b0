// Writes the log of a command that runs until it is stopped.

#pragma once

#include <string>
#include <string_view>

namespace tandem {

// Makes a line safe to print on a terminal.
using EscapeFunction = std::string (*)(std::string_view line);

// Sends the log to standard error, as JSON lines or as text that has passed through `escape`. Also
// ignores SIGPIPE, so that the daemon outlives the log's reader. Call this once.
void StartDaemonLog(bool json, EscapeFunction escape);

}  // namespace tandem
