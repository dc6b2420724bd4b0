// Parses numbers as programs and spreadsheets in any country spell them.

#pragma once

#include <optional>
#include <string_view>

namespace tandem {

enum class DecimalMark { kUnknown, kPoint, kComma };

// Returns true for text such as "1,234" or "1.234", whose mark may precede decimals or thousands.
bool IsAmbiguousNumber(std::string_view text);

// Returns the decimal mark that the number's file must use, or kUnknown if either mark would fit.
DecimalMark MarkShownBy(std::string_view text);

// Parses a number, including "nan" and "inf". `mark` is used only for an ambiguous number.
std::optional<double> ParseNumber(std::string_view text, DecimalMark mark);

// Returns whether the text is empty, or is a word for no value such as "n/a".
bool IsMissing(std::string_view text);

}  // namespace tandem
