#pragma once

#include <string>
#include <vector>

#include "client/cli/batch/curves.h"

namespace tandem {

// An SVG image with a panel for each chart: its curves' rates over the shapes, and the peak.
std::string Plot(const std::vector<Chart>& charts);

}  // namespace tandem
