// Numbers as programs and spreadsheets in any country spell them.

#pragma once

#include <optional>
#include <string_view>

namespace tandem {

enum class DecimalMark { kUnknown, kPoint, kComma };

// Such as "1,234" or "1.234", where the mark may set off decimals or thousands.
bool IsAmbiguousNumber(std::string_view text);

// The mark that a number shows its file to use.
DecimalMark MarkShownBy(std::string_view text);

// `mark` settles ambiguous numbers alone. "nan" and "inf" are numbers.
std::optional<double> ParseNumber(std::string_view text, DecimalMark mark);

// Empty, or a word for nothing such as "n/a".
bool IsMissing(std::string_view text);

}  // namespace tandem
