// Prints a sweep's results as a table or as JSON, with a row for each shape.

#pragma once

#include <string>

#include "client/cli/output/json.h"
#include "core/timing/curves.h"

namespace tandem {

std::string ChartReport(const Chart& chart);
Json ToJson(const Chart& chart);

}  // namespace tandem
