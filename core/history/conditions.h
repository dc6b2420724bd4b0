// What else might explain a change: versions, settings and the machine.

#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/v1/history.pb.h"

namespace tandem {

using Conditions = std::map<std::string, std::string>;

// Those of an imported row's columns that name a driver, a machine or a well-known library.
Conditions ConditionsOf(const v1::Record& record);

// Those that held one value over the points before a change and another over those after it, and
// that are not the code under test. One stray point on a side is forgiven, as a step is placed only
// roughly; a condition that varies anyway, such as the host in a fleet, explains nothing.
std::vector<v1::ConditionChange> LastingChanges(std::span<const Conditions> before,
                                                std::span<const Conditions> after);

// "driver", "machine", "software" or, if nothing else changed, "code".
std::string_view CauseOf(std::span<const v1::ConditionChange> changes);

}  // namespace tandem
