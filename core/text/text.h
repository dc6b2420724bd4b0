// Checks, cleans and shortens text that came from a user or a model.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace tandem {

// Checks that a name or label is one short line. An error starts with `field`.
absl::Status CheckText(std::string_view field, std::string_view text);

// Returns a message such as "unknown dtype 'flaot32'; did you mean 'float32'? (one of ...)".
std::string UnknownWord(std::string_view what, std::string_view word,
                        const std::vector<std::string>& valid);

// Matches `text` against `glob`, in which * stands for any run of characters and ? for one.
bool GlobMatches(std::string_view glob, std::string_view text);

// Replaces each byte that is not part of valid UTF-8, which Protobuf would refuse, with U+FFFD.
std::string ToValidUtf8(std::string_view bytes);
bool IsValidUtf8(std::string_view bytes);

// Escapes control characters, so that text cannot move a terminal's cursor or start a new line.
std::string Printable(std::string_view text);

// Returns the number of characters in UTF-8 text.
size_t CharacterCount(std::string_view text);

// Returns the end of `text`, limited to `max_lines` and `max_bytes`.
std::string_view LastLines(std::string_view text, int max_lines, size_t max_bytes);

// Appends to `tail`, which keeps at least the last `bytes` and at most twice as many.
void AppendKeepingEnd(std::string& tail, std::string_view more, size_t bytes);

// Returns "1 job" or "2 jobs".
std::string Counted(size_t count, std::string_view noun);

}  // namespace tandem
