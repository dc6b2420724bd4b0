// Writes planned changes into a YAML or JSON file of expectations, keeping its comments.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/expectations/judge.h"

namespace tandem::expectations {

// Edits a file that holds `before` so that it holds `after`, which comes from PlanEntries.
// Reads the result back and fails if it differs from `after`, as anchors and aliases can cause.
absl::StatusOr<std::string> EditYaml(std::string_view bytes, const std::string& file_name,
                                     const Expectations& before, const Expectations& after);

}  // namespace tandem::expectations
