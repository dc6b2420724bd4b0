// A bisection for people and for scripts. docs/bisect.md lists the fields.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem {

Json ToJson(const v1::Bisection& search);

// Its steps, and then its conclusion.
std::string BisectionReport(const v1::Bisection& search);

std::string BisectionList(const std::vector<v1::Bisection>& searches);

// "timm/resnet18 at 3f2a9c01de against 77b0e41c9a: +5.1% [+4.6, +5.6]".
std::string StepLine(const v1::BisectionStep& step, v1::Symptom symptom);

}  // namespace tandem
