// Prints a command's results to standard output, and its messages to standard error.

#pragma once

#include <cstdio>
#include <string>
#include <string_view>

#include "core/text/text.h"

namespace tandem {

inline void Write(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

inline void Print(std::string_view text) { Write(stdout, text); }

// Prints "tandem: LINE" to standard error.
inline void PrintMessage(std::string_view line) {
  Write(stderr, "tandem: " + Printable(line) + "\n");
}

}  // namespace tandem
