#pragma once

#include "core/bisection/decision.h"
#include "core/bisection/runs.h"

namespace tandem::bisection {

// Looks for the first commit that fails as the bad one does. The less often that fails, the more
// often a commit must pass to be cleared. `tries` runs without a failure end the search.
Decision SearchForFailure(const Subject& subject, uint32_t tries);

}  // namespace tandem::bisection
