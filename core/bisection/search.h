// The search for a commit. docs/bisect.md gives the rules.

#pragma once

#include "core/bisection/decision.h"

namespace tandem::bisection {

// It depends on nothing else, so a search can be taken up wherever it was left. The plan has at
// least two commits and one job, and no step is pending.
Decision Decide(const v1::BisectionPlan& plan, const Steps& steps);

}  // namespace tandem::bisection
