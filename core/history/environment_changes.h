#pragma once

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/history/conditions.h"

namespace tandem {

struct ConditionsStep {
  // The first point that has the new values.
  size_t point = 0;
  std::vector<v1::ConditionChange> changes;
};

// Where a series' conditions changed for good, in order. It asks for those of about 1,000 points at
// most, so in a longer series it can miss what lasted for less than 0.3% of it.
absl::StatusOr<std::vector<ConditionsStep>> FindConditionsSteps(
    size_t points, absl::FunctionRef<absl::StatusOr<Conditions>(size_t point)> conditions_at);

}  // namespace tandem
