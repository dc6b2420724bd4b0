// Finds changes of conditions (versions, settings and the machine), which may explain a change in a
// metric.

#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

using Conditions = std::map<std::string, std::string>;

// Returns the columns of an imported row that name a driver, a machine or a well-known library.
Conditions ConditionsOf(const v1::Record& record);

// Returns the conditions, other than the code under test, that held one value before a change and
// another value after it. One stray point on each side is allowed, because a step is placed only
// roughly. A condition that always varies, such as the host in a fleet, is left out.
std::vector<v1::ConditionChange> LastingChanges(std::span<const Conditions> before,
                                                std::span<const Conditions> after);

// Returns "driver", "machine", "software" or, if no condition changed, "code".
std::string_view CauseOf(std::span<const v1::ConditionChange> changes);

struct ConditionsStep {
  // The first point that has the new values.
  size_t point = 0;
  std::vector<v1::ConditionChange> changes;
};

// Returns the points at which a series' conditions changed lastingly, in order. At most 1,000
// points are sampled, so in a longer series a value that lasted for under 0.3% of it may be missed.
absl::StatusOr<std::vector<ConditionsStep>> FindConditionsSteps(
    size_t points, absl::FunctionRef<absl::StatusOr<Conditions>(size_t point)> conditions_at);

}  // namespace tandem
