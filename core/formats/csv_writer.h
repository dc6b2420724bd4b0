// Comma-separated values that a spreadsheet can open safely.

#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tandem {

// One line, with its end. Text that a spreadsheet would run as a formula gets an apostrophe in
// front; numbers, negative ones included, stay as they are.
std::string CsvLine(std::span<const std::string> cells);

// A cell without the apostrophe that CsvLine gave it.
std::string_view WithoutFormulaGuard(std::string_view cell);

// The shortest text that reads back as `value`. Whole numbers have no exponent.
std::string ExactNumber(double value);

}  // namespace tandem
