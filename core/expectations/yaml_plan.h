// Plans which entries of a YAML or JSON file of expectations to change, remove and add.

#pragma once

#include <span>
#include <string>

#include "core/expectations/observation.h"

namespace tandem::expectations {

// Returns the entries that the file should have. Old entries keep their indexes, an entry to remove
// sets no field, and new entries come last. An old entry is changed only if `may_change`, it has no
// glob, and every job that it decides needs the change. Otherwise the job gets a new entry.
Expectations PlanEntries(const Expectations& entries, const std::string& file_name,
                         std::span<const Observation> observations, bool may_change);

}  // namespace tandem::expectations
