#pragma once

#include <string>

#include "client/cli/json.h"
#include "core/curves.h"

namespace tandem {

std::string ChartReport(const Chart& chart);
Json ToJson(const Chart& chart);

}  // namespace tandem
