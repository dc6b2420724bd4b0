// Completes a command line for the shell scripts in completions/.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"

namespace tandem {

// The scripts run this hidden command with the words after "tandem", up to the cursor.
inline constexpr std::string_view kCompleteCommand = "__complete";

// Returns the choices for the last word, as lines of "WORD\tHELP". If there are no choices, the
// shell offers file names.
std::string Completions(const CLI::App& app, std::span<const std::string> words);

}  // namespace tandem
