// Describes a bisection's progress for users.

#pragma once

#include <string>
#include <string_view>

#include "core/bisection/progress.h"

namespace tandem::bisection {

// The start of BisectionStep.activity for a step whose job has no worker.
inline constexpr std::string_view kWaitingPrefix = "waiting: ";

// Returns the API's view of a bisection. The caller adds the id, the steps and who started it when.
v1::Bisection ToBisection(const v1::BisectionPlan& plan, const Progress& progress);

// Returns the error in one line, such as "exception: ValueError: too big".
std::string FormatError(const v1::Error& error);

// Returns why a step could not test its commit, such as "does not build (job a-1): ...".
std::string DescribeUnusableStep(const v1::BisectionStep& step);

}  // namespace tandem::bisection
