#pragma once

#include <span>
#include <string>

#include "core/expectations/observation.h"

namespace tandem::expectations {

// What a file's entries should become. They keep their places, new ones follow, and one that is to
// go says nothing. An entry is changed only if it has no glob and every job that it decides for
// needs the change; otherwise, or unless `may_change`, the job gets an entry of its own.
Expectations PlanEntries(const Expectations& entries, const std::string& file_name,
                         std::span<const Observation> seen, bool may_change);

}  // namespace tandem::expectations
