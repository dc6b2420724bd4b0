#pragma once

#include <span>
#include <string>
#include <string_view>

#include "CLI/CLI.hpp"

namespace tandem {

// The scripts in completions/ call it, with the words after "tandem" up to the cursor.
inline constexpr std::string_view kCompleteCommand = "__complete";

// What the last word could become: lines of a word, a tab and its help. With none, the shell
// offers files.
std::string Completions(const CLI::App& app, std::span<const std::string> words);

}  // namespace tandem
