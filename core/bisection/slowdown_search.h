#pragma once

#include "core/bisection/decision.h"
#include "core/bisection/runs.h"

namespace tandem::bisection {

// Times commits against the good one, and follows the half that holds more of the slowdown.
Decision SearchForSlowdown(const Subject& subject);

}  // namespace tandem::bisection
