// Formats a bisection as text and as JSON. docs/bisect.md lists the JSON fields.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/bisect.pb.h"

namespace tandem {

Json ToJson(const v1::Bisection& bisection);

// Returns a table of the bisection's steps, followed by its conclusion.
std::string BisectionReport(const v1::Bisection& bisection);

std::string BisectionList(const std::vector<v1::Bisection>& bisections);

// Returns a line such as "timm/resnet18 at 3f2a9c01de against 77b0e41c9a: 5.1% slower [4.6, 5.6]".
std::string StepLine(const v1::BisectionStep& step, v1::Symptom symptom);

}  // namespace tandem
